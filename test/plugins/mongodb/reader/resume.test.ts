import { Binary, MaxKey, MinKey, ObjectId } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { at, column, dated, EAGER, ids, killAfter, range, seed, succeed } from '../../../support/steps.js';

test('a first load of ties that is killed after one batch goes on from there', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(
    s,
    dated(range(5), () => at(0)),
  );
  const job = s.job({ reader: { batchSize: 2 }, state: EAGER });
  await killAfter(s, proxy, job, 1);
  const result = await succeed(s, job);
  expect(result.streams[0].passes[0]).toMatchObject({ resumed: true, read: 3 });
  expect(await ids(s)).toEqual(range(5));
});

test.each([
  ['the cursor and _id', { updateDate: 1, _id: 1 }],
  ['the cursor alone', { updateDate: 1 }],
] as const)('a later run killed among ties does not start over, with an index on %s', async (_, index) => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await s.orders.createIndex(index);
  // So many old documents that the ties are worth reading by the cursor's index.
  await s.orders.insertMany([...dated(range(250), () => at(0)), ...dated([250], () => at(3600))]);
  await succeed(s, s.job());
  await s.orders.insertMany(dated(range(100, 251), () => at(7200)));

  const job = s.job({ reader: { batchSize: 10 }, channels: 1, state: EAGER });
  await killAfter(s, proxy, job, 3);
  const [resumed] = (await succeed(s, job)).streams[0].passes;
  expect(resumed.resumed).toBe(true);
  expect(resumed.read).toBeLessThan(100);
  expect(await ids(s)).toEqual(range(351));
});

const MIXED_IDS = [
  ...[new MinKey(), true, false, at(1), new Binary(Buffer.from('id')), new MaxKey()],
  ...range(6).flatMap((n) => [n + 7, `text ${n}`, new ObjectId(), { part: n }]),
];

test('ids of many types all arrive, over several channels, through a kill in each kind of run', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(
    s,
    MIXED_IDS.map((_id, n) => ({ _id, n, updateDate: at(0) })),
  );
  const job = s.job({ reader: { batchSize: 2 }, channels: 3, state: EAGER, audit: false });
  const numbers = async () => ((await column(s, 'n')) as number[]).sort((a, b) => a - b);

  await killAfter(s, proxy, job, 5);
  expect((await succeed(s, job)).streams[0].passes[0].tasks).toBeGreaterThan(1);
  expect(await numbers()).toEqual(range(MIXED_IDS.length));

  // These make the mixed ids a small share, which is read by the cursor's index.
  await seed(
    s,
    dated(range(100, 1000), () => at(-3600)),
  );
  await s.orders.updateMany({ updateDate: at(0) }, { $inc: { n: 100 }, $set: { updateDate: at(3600) } });
  await killAfter(s, proxy, job, 5);
  await succeed(s, job);
  expect(await numbers()).toEqual(range(MIXED_IDS.length, 100));
});
