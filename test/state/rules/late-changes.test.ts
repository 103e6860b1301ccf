import { expect, test } from 'vitest';
import { faults, scenario } from '../../support/index.js';
import { at, column, dated, ids, printed, range, seed, succeed } from '../../support/steps.js';

test('the watermark keeps milliseconds, an idle run writes nothing, and a late tie arrives', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const updateDate = new Date('2024-01-01T00:00:00.567Z');
  await seed(s, [{ _id: 5, updateDate }]);
  const job = s.job();
  await succeed(s, job);

  expect(await succeed(s, job)).toMatchObject({
    written: 0,
    unchanged: 1,
    streams: [{ watermark: printed(updateDate) }],
  });
  expect(proxy.inserts).toHaveLength(1);

  await seed(s, [{ _id: 1, updateDate }]);
  expect(await succeed(s, job)).toMatchObject({ written: 1, unchanged: 1 });
  expect(await ids(s)).toEqual([1, 5]);
});

test('the window starts exactly one lookback behind the watermark, which never falls', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, updateDate: at(600) }]);
  const job = s.job({ incremental: { lookback: '5m' }, audit: false });
  await succeed(s, job);

  await s.orders.deleteMany();
  await seed(s, [
    { _id: 2, updateDate: at(300) },
    { _id: 3, updateDate: at(299.999) },
  ]);
  expect((await succeed(s, job)).streams[0].watermark).toEqual(printed(at(600)));
  expect(await ids(s)).toEqual([1, 2]);
});

test('a document that changes and changes back under one cursor value is sent each time', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job();
  await succeed(s, job);
  for (const note of ['changed', 'new']) {
    await s.orders.updateMany({}, { $set: { note } });
    expect((await succeed(s, job)).written).toBe(1);
    expect(await column(s, 'note')).toEqual([note]);
  }
});

test('a change during the first load, to a document already read, comes with the next run', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(6)));
  const job = s.job({ reader: { batchSize: 2 }, channels: 1 });
  const hold = faults.hold();
  const second = proxy.onInsert(2, hold);
  const first = succeed(s, job);
  await second.reached();
  await s.orders.updateOne({ _id: 0 }, { $set: { note: 'changed', updateDate: at(20_000) } });
  await s.orders.updateOne({ _id: 5 }, { $set: { updateDate: at(90_000) } });
  hold.release();
  expect((await first).streams[0].watermark).toEqual(printed(at(5 * 3600)));

  await succeed(s, job);
  expect(await column(s, 'note')).toEqual(['changed', 'new', 'new', 'new', 'new', 'new']);
});

test('a document updated between planning and reading is in the table when that run ends', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated([0]));
  const job = s.job({ reader: { batchSize: 1 }, channels: 1 });
  await succeed(s, job);
  await seed(s, dated(range(12, 1)));

  // The last task reads nothing until this insert, of the first task, is acknowledged.
  const hold = faults.hold();
  const insert = proxy.onInsert(1, hold);
  const run = succeed(s, job);
  await insert.reached();
  await s.orders.updateMany({}, { $set: { note: 'changed' }, $currentDate: { updateDate: true } });
  hold.release();

  expect((await run).streams[0].watermark).toEqual(printed(at(12 * 3600)));
  expect(await column(s, 'note')).toEqual(range(13).map(() => 'changed'));
});
