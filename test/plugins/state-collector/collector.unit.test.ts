import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Collector } from '../../../plugins/state-collector/collector.js';
import { Batch } from '../../../src/plugin/batch.js';

const int = (value: number) => ({ $numberInt: String(value) });
const open = (delivered?: string) =>
  new Collector({
    key: ['_id'],
    cursor: { field: 'u', type: 'number', bound: int(10), overlap: int(5) },
    delivered,
    rejectedKeys: [],
  });
const sentIds = (batch: Batch) => [...batch.rows()].map((row) => Number(row._id));

test('in any order of acknowledgements, exactly the unbroken prefix is released', () => {
  const positions = [0, 1, 2, 3, 4, 5, 6];
  fc.assert(
    fc.property(fc.shuffledSubarray(positions, { minLength: 1 }), (order) => {
      const collector = open();
      const pending = positions.map((position) =>
        collector.see(Batch.from(position % 3 ? [{ _id: position, u: position }] : [], { position })),
      );
      const released: unknown[] = [];
      for (const [step, position] of order.entries()) {
        released.push(...pending[position]!.acknowledge([]).map((each) => each.position));
        const done = order.slice(0, step + 1);
        expect(released).toEqual(
          positions.filter((each) => positions.slice(0, each + 1).every((p) => done.includes(p))),
        );
      }
    }),
    { seed: 1 },
  );
});

test('the highest value ignores those above the bound or of another type', () => {
  const rows = [9, 11, '99', null, [10], NaN, 3].map((u, _id) => ({ _id, u }));
  expect(open().see(Batch.from(rows)).acknowledge([])).toMatchObject([
    { highest: int(9), counts: { written: 7 } },
  ]);
});

test('only documents of the overlap that were stored as they are now are held back', () => {
  const rows = [4, 5, 6, 7].map((u) => ({ _id: u, u, note: 'a' }));
  const [first] = open()
    .see(Batch.from(rows))
    .acknowledge([{ row: 3, field: null, reason: 'misfit' }]);

  const collector = open(first!.fingerprints);
  expect(sentIds(collector.see(Batch.from(rows.with(2, { _id: 6, u: 6, note: 'b' }))).batch)).toEqual([
    4, 6, 7,
  ]);
  // The destination now has the other state.
  expect(sentIds(collector.see(Batch.from([rows[2]!])).batch)).toEqual([6]);
});
