import { expect, test } from 'vitest';
import { BatchBuilder } from '../../../../plugins/common/read/batch-builder.js';
import { Batch } from '../../../../src/plugin/index.js';

const ROW = Batch.encode({ id: 1 });

test.each([
  ['its size', undefined, 0.25],
  ["the throttle's rows", { records: 2 }, 0.5],
  ["the throttle's bytes", { bytes: ROW.length }, 1],
])('a batch fills up by %s', (_, limit, fill) => {
  const builder = new BatchBuilder(4, limit);
  builder.add(ROW);

  expect(builder.fill).toBe(fill);
});

test('an unreadable row counts as a row, and goes with its batch only', () => {
  const unreadable = { document: { id: 'x' }, field: 'id', reason: 'is no number' };
  const builder = new BatchBuilder(2);
  builder.add(ROW);
  builder.add(unreadable);

  expect(builder.fill).toBe(1);
  expect(builder.take({ position: 2 }).marks).toEqual({ position: 2, unreadable: [unreadable] });
  expect(builder.fill).toBe(0);
  expect(builder.take().marks).toEqual({});
});
