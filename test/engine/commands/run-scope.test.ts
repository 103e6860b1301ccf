import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hour, mark, ordersScenario } from '../orders.js';

const range = (from: number, to: number) => [
  '--from',
  hour(from).toISOString(),
  '--to',
  hour(to).toISOString(),
];

test('a backfill sends from --from to just before --to and leaves the watermark, and --full sends all', async () => {
  const s = await ordersScenario(5);
  await s.sync('run');
  await s.orders.updateMany({}, { $set: { amount: 99 } });
  await s.put(6);

  expect((await s.sync('run', ...range(2, 4))).json.streams).toMatchObject([{ watermark: mark(5) }]);
  expect(await s.sql('SELECT _id FROM orders FINAL WHERE amount = 99 ORDER BY _id')).toEqual([
    { _id: 2 },
    { _id: 3 },
  ]);
  expect((await s.sync('run', ...range(4, 4))).status).toBe(2);

  expect((await s.sync('run', '--full')).json.streams).toMatchObject([{ written: 6, watermark: mark(6) }]);
  await s.expectCopied();
});

test('the next run finishes a killed backfill, and then does its own work', async () => {
  const s = await ordersScenario(6);
  await s.killAt(2, ...range(1, 5));

  const { json } = await s.sync('run');

  expect(json.streams[0].passes).toMatchObject([
    { kind: 'backfill', resumed: true, read: 2 },
    { kind: 'first', resumed: false, read: 6 },
  ]);
});

test('a dry run tells what would be written, and changes neither table nor state', async () => {
  const s = await ordersScenario(3);
  expect((await s.sync('run', '--dry-run')).json).toMatchObject({ status: 'succeeded', written: 3 });
  expect(await s.sql('SHOW TABLES')).toEqual([]);
  expect(existsSync(s.stateFile)).toBe(false);

  await s.sync('run');
  const { revision } = await s.shown();
  await s.put(4);
  await s.put(5, 'five');
  const { json } = await s.sync('run', '--dry-run', '--error-limit', '1');
  expect(json).toMatchObject({ written: 1, rejected: 1 });
  expect(await s.shown()).toMatchObject({ revision, watermark: mark(3), rejects: { unresolved: 0 } });
  expect(await s.ids()).toEqual([1, 2, 3]);
});

test('a resumed copy without a cursor reads only the rest, and says how old the other part is', async () => {
  const s = await ordersScenario(6, { incremental: null });
  await s.killAt(3);

  const { json } = await s.sync('run');

  expect(json).toMatchObject({ resumed: true, read: 2 });
  expect(json.warnings).toContainEqual(expect.stringContaining('finished the copy begun at'));
  await s.expectCopied();
});

test('a watermark for another filter is refused, until --adopt-state keeps it', async () => {
  const s = await ordersScenario(3);
  await s.sync('run');
  s.jobWith({ reader: { filter: { amount: { $gt: 0 } } }, deletes: { hard: 'keep' } });
  await s.put(4);

  expect(await s.sync('run')).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('--adopt-state') },
  });
  expect((await s.sync('run', '--adopt-state')).json).toMatchObject({ status: 'succeeded', read: 2 });
  expect((await s.sync('run')).json).toMatchObject({ status: 'succeeded', written: 0 });
});
