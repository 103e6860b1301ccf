import { ObjectId, UUID } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { seed, succeed } from '../../support/steps.js';
import { EAGER_AUDIT, expectEqual, LARGE, orders, seedOrders, verifiedThrough } from './steps.js';
import { clockOffBy } from '../orders.js';

const hex = (n: number, digits: number) =>
  ((n * 2654435761) % 2 ** 32).toString(16).padStart(8, '0').padEnd(digits, 'a');

const KEYS: [string, (n: number) => unknown, object][] = [
  ['numbers', (n) => n, {}],
  ['ObjectIds', (n) => new ObjectId(hex(n, 24)), {}],
  ['texts', (n) => `é'${hex(n, 8)}`, {}],
  ['UUIDs', (n) => new UUID(hex(n, 32)), {}],
  ['documents', (n) => ({ shop: n % 7, n }), {}],
  ['several types', (n) => (n % 2 ? n : `key ${n}`), {}],
  ['hashes', (n) => n, { transform: [{ use: 'hash', fields: ['_id'], secret: 'none' }] }],
];

test.each(KEYS)('one pass finds what no count shows, where the keys are %s', async (_, key, settings) => {
  const s = await scenario();
  s.env.TMPDIR = `${s.folder}/absent`;
  await seedOrders(s, LARGE, key);
  await succeed(s, s.job(settings));
  await s.orders.updateMany({ n: { $in: [0, 5000, LARGE - 2] } }, { $set: { status: 'paid' } });
  await s.orders.deleteOne({ n: 77 });
  await seed(s, [{ ...orders(1)[0], _id: key(LARGE + 1), n: -1 }]);

  const job = s.job({ ...settings, audit: EAGER_AUDIT });
  const total = { repaired: 0, deleted: 0 };
  for (let runs = 0; (await verifiedThrough(s, job)) === null; runs++) {
    expect(runs).toBeLessThan(20);
    const { audit } = await succeed(s, job);
    total.repaired += audit.repaired;
    total.deleted += audit.deleted;
  }

  expect(total).toEqual({ repaired: 4, deleted: 1 });
  await expectEqual(s);
});

test('by default a pass takes a day, goes on where it stopped, and reports its start', async () => {
  const s = await scenario();
  await seedOrders(s, LARGE);
  const job = s.job();
  await succeed(s, job);
  await s.orders.updateMany({ _id: { $in: [10, 11_000] } }, { $set: { status: 'paid' } });
  const runAfter = async (hours: number) =>
    (await s.cli(['run', job, '--json'], clockOffBy(hours / 24))).json;

  const first = await runAfter(12);
  expect(first.audit.repaired).toBe(1);
  expect(first.audit.compared / LARGE).toBeCloseTo(0.55, 1);
  expect(await verifiedThrough(s, job)).toBeNull();

  const second = await runAfter(22);
  expect(first.audit.compared + second.audit.compared).toBe(LARGE);
  await expectEqual(s);
  const hoursAhead = (Date.parse((await verifiedThrough(s, job))!) - Date.now()) / 3_600_000;
  expect(hoursAhead).toBeCloseTo(12, 1);
});

test('a budget that cannot meet `every` is kept, and the run names the figures that would', async () => {
  const s = await scenario();
  await seedOrders(s, LARGE);
  const job = s.job({ audit: { every: '1h', budget: 0.000001 } });
  await succeed(s, job);
  const runAfter = async (hours: number) =>
    (await s.cli(['run', job, '--json'], clockOffBy(hours / 24))).json;

  const measuring = await runAfter(1);
  const next = await runAfter(2);

  expect([measuring.audit.compared, next.audit.compared]).toEqual([1000, 0]);
  // The figures come from a measured time, and a multiple of 24 hours is written in days.
  expect(next.warnings).toEqual([
    expect.stringMatching(
      /every 1h with a budget of 0.000001\. Set `audit.budget: 0\.0\d+`, or `audit.every: \d+[hd]`/,
    ),
  ]);

  s.job({ audit: { every: '1h', budget: Number(/audit.budget: ([\d.]+)/.exec(next.warnings[0])![1]) } });
  expect((await runAfter(3)).audit.compared).toBeGreaterThan(1000);
});

test('the audit reads in the small batches of a speed limit', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seedOrders(s, 300);
  await succeed(s, s.job());
  const before = proxy.requests.length;

  await succeed(s, s.job({ speed: { records: 400 } }));

  const batches = proxy.requests
    .slice(before)
    .filter(({ query }) => /^SELECT cityHash64.*_tidemark_rows/.test(query));
  expect(batches).toHaveLength(3);
});
