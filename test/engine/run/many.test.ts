import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, dated, EAGER, ids, killAfter, range, seed, succeed } from '../../support/steps.js';

test('a million documents with one cursor value all arrive, and a killed run does not start over', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await s.orders.insertMany(dated([-1]));
  const thousand = (field: string) => [
    { $set: { [field]: { $range: [0, 1000] } } },
    { $unwind: `$${field}` },
  ];
  const tie = { _id: { $add: [{ $multiply: ['$high', 1000] }, '$low'] }, updateDate: at(0) };
  await s.orders
    .aggregate([...thousand('high'), ...thousand('low'), { $project: tie }, { $out: 'orders' }])
    .toArray();
  await s.orders.createIndex({ updateDate: 1 });
  const job = s.job({ state: EAGER });
  expect((await s.cli(['state', 'set', job, at(-3600).toISOString()])).status).toBe(0);

  await killAfter(s, proxy, job, 4);
  const [resumed] = (await succeed(s, job)).streams[0].passes;

  expect(resumed).toMatchObject({ kind: 'incremental', resumed: true });
  expect(resumed.read).toBeLessThan(1_000_000);
  expect(await s.sql('SELECT toInt32(count()) AS rows FROM orders FINAL WHERE _id >= 0')).toEqual([
    { rows: 1_000_000 },
  ]);
});

test('200 collections load in one job, with a line each in the summary', async () => {
  const s = await scenario();
  const names = range(200).map((number) => `part${number}`);
  await Promise.all(names.map((name, number) => seed(s, dated([number]), name)));

  const { status, stdout } = await s.cli([
    'run',
    s.job({ reader: { collections: ['*'] }, writer: { table: 'orders' } }),
  ]);

  expect(status).toBe(0);
  expect(stdout.match(/part\d+: 1 read, 1 written/g)).toHaveLength(200);
  expect(await ids(s)).toEqual(range(200));
});
