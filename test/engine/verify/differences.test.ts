import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Binary, Decimal128, Long, ObjectId, UUID } from 'mongodb';
import { expect, test } from 'vitest';
import { cut } from '../../support/clickhouse-faults.js';
import { scenario } from '../../support/index.js';
import { at, dated, range, seed, succeed } from '../../support/steps.js';
import { NONE, tamper, verify } from './steps.js';

test('missing, different and extra rows are found, named and repaired', async () => {
  const s = await scenario();
  await seed(s, dated(range(20)));
  const job = s.job();
  await succeed(s, job);
  expect(await verify(s, job)).toMatchObject({ exit: 0, matches: true, compared: 20, rows: 20, ...NONE });

  await tamper(s, 'DELETE WHERE _id = 1');
  await s.orders.updateOne({ _id: 2 }, { $set: { note: 'changed, but not its date' } });
  // This one is in the overlap, where a run would take it for delivered.
  await tamper(s, "UPDATE note = 'spoilt' WHERE _id = 19");
  await s.orders.deleteOne({ _id: 3 });

  const found = await verify(s, job);
  expect(found).toMatchObject({ exit: 1, compared: 19, missing: 1, different: 2, extra: 1, repaired: 0 });
  expect(found.streams[0].fields).toEqual({ note: 2 });
  expect(found.streams[0].samples.map(({ kind, key }) => `${key._id} ${kind}`).sort()).toEqual([
    '1 missing',
    '19 different',
    '2 different',
    '3 extra',
  ]);
  expect((await s.cli(['verify', job])).stdout).toMatch(/4 differences[^]*"_id":2} +note/);
  expect(await verify(s, job, '--keys')).toMatchObject({ exit: 1, missing: 1, different: 0, extra: 1 });

  expect(await verify(s, job, '--repair')).toMatchObject({ exit: 0, repaired: 4, matches: true });
  expect(await s.sql('SELECT _id, note FROM orders FINAL ORDER BY _id')).toEqual(
    await s.orders.find({}, { projection: { note: 1 } }).toArray(),
  );
});

test('what changed after the last run is pending, and a stored reject is listed as one', async () => {
  const s = await scenario();
  await seed(s, [...dated(range(5)), { _id: 5, note: 'far too long', updateDate: at(0) }]);
  const job = s.job({ errorLimit: { records: 1 }, writer: { columns: { note: 'FixedString(4)' } } });
  await succeed(s, job);

  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'next', updateDate: at(99_000) } });
  await s.orders.updateOne({ _id: 4 }, { $set: { note: 'late' } });
  await seed(s, dated([40]));

  const result = await verify(s, job);
  expect(result).toMatchObject({ exit: 0, pending: 3, rejected: 1, ...NONE });
  expect(result.streams[0].samples).toContainEqual({
    kind: 'rejected',
    key: { _id: 5 },
    fields: ['note'],
    reason: 'a value of type string does not fit FixedString(4)',
  });
  expect((await s.cli(['rejects', 'list', job, '--json'])).json.rejects[0].reason).toContain('too long');
});

test('there is no false alarm while the application and the job keep writing', async () => {
  const s = await scenario();
  await seed(s, dated(range(2000)));
  const job = s.job({ schedule: { every: '100ms' }, incremental: { lookback: '2s' } });
  await succeed(s, job);
  s.start(['schedule', job]);
  let turn = 0;
  const writes = setInterval(() => {
    const change = { $set: { note: `turn ${turn++}` }, $currentDate: { updateDate: true } };
    void s.orders.updateOne({ _id: (turn * 37) % 2500 }, change, { upsert: true });
  }, 5);

  const results = [];
  try {
    for (let i = 0; i < 4; i++) results.push(await verify(s, job));
  } finally {
    clearInterval(writes);
  }

  expect(results).toMatchObject(Array(4).fill({ exit: 0, ...NONE }));
  expect(results.some(({ pending }) => pending > 0)).toBe(true);
});

test("another tool's table is compared with no state, under the job's filter and conversions", async () => {
  const s = await scenario();
  await seed(s, [
    { _id: 1, price: '10.50', city: 'Oslo', updateDate: at(1) },
    { _id: 2, price: 3, updateDate: at(2) },
    { _id: 3, price: 1, city: 'Bern', draft: true, updateDate: at(3) },
  ]);
  await s.sql(`CREATE TABLE orders (_id UInt32, price Decimal(9, 2), city String DEFAULT concat('in ', toString(_id)),
    loadedAt DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY city`);
  await s.sql("INSERT INTO orders VALUES (1, 10.5, 'Oslo', 1000), (2, 3, 'in 2', 1000)");
  const job = s.job({ reader: { filter: { draft: null } } });

  expect(await verify(s, job)).toMatchObject({ exit: 0, compared: 2, ...NONE });
  await tamper(s, 'UPDATE price = 3.01 WHERE _id = 2');
  await s.sql("INSERT INTO orders VALUES (1, 10.5, 'Oslo', 1000), (3, 1, 'Bern', 1000)");

  expect(await verify(s, job)).toMatchObject({ exit: 1, different: 2, extra: 1 });
  expect(existsSync(join(s.folder, 'state'))).toBe(false);
});

test('--from and --to narrow both sides, and so does `initial`', async () => {
  const s = await scenario();
  await seed(s, dated(range(10)));
  await succeed(s, s.job());
  await s.orders.deleteMany({ _id: { $in: [1, 4] } });
  await tamper(s, 'DELETE WHERE _id IN (2, 5, 7)');
  const hour = (count: number) => at(count * 3600).toISOString();

  expect(await verify(s, s.job(), '--from', hour(3), '--to', hour(7))).toMatchObject({
    compared: 3,
    missing: 1,
    extra: 1,
  });
  expect(await verify(s, s.job({ incremental: { initial: hour(5) } }))).toMatchObject({
    compared: 5,
    missing: 2,
    extra: 0,
  });
});

test('rows whose keys are of any type are traced back to the source, and only the deleted ones go', async () => {
  const s = await scenario();
  const id = new ObjectId();
  const gone = [
    7,
    '8',
    1.5,
    Long.fromString('9007199254740993'),
    id,
    'ünï',
    'ends in \0',
    new UUID(),
    at(5),
    true,
    { a: 1, b: 'x' },
    Decimal128.fromString('2.50'),
    new Binary(Buffer.from([255, 0, 39])),
  ];
  const kept = ['7', 8, id.toHexString(), 'true', ...range(20, 100)];
  await seed(
    s,
    [...gone, ...kept].map((_id) => ({ _id, updateDate: at(0) })),
  );
  const job = s.job();
  await succeed(s, job);
  await s.orders.deleteMany({ _id: { $in: gone } });

  expect(await verify(s, job, '--repair')).toMatchObject({
    exit: 0,
    extra: gone.length,
    repaired: gone.length,
    missing: 0,
  });
  expect((await s.sql('SELECT _id FROM orders FINAL')).map((row) => row._id).sort()).toEqual(
    kept.map(String).sort(),
  );
});

test('rows written before a column was added or widened still match, and a null is not a zero', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, count: 1, later: null, tags: [], zero: 0, inner: { a: [1] }, updateDate: at(0) }]);
  const job = s.job({ writer: { subdocuments: 'json' } });
  await succeed(s, job);
  await seed(s, [{ _id: 2, count: 1.5, later: 'now', tags: ['x'], updateDate: at(9000) }]);
  await succeed(s, job);
  expect(await verify(s, job)).toMatchObject({ exit: 0, pending: 0, ...NONE });

  await s.orders.updateOne({ _id: 1 }, { $set: { zero: null, 'inner.a': [2], fresh: 1 } });
  expect((await verify(s, job)).streams[0].fields).toEqual({ zero: 1, inner: 1, _extra: 1 });
});

test('a comparison outlives cut connections, and needs no right but SELECT', async () => {
  const reader = { password: 'only-reads', grants: ['SELECT ON *.*'] };
  const s = await scenario({ clickhouse: { users: { reader } } });
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(50)));
  const settings = { audit: false, reader: { batchSize: 10 }, retry: { delay: '10ms' } };
  await succeed(s, s.job(settings));
  await s.orders.deleteOne({ _id: 3 });
  const digests = () => proxy.requests.filter(({ query }) => query.startsWith('SELECT cityHash64'));
  proxy.on((request) => [1, 3, 4].includes(digests().indexOf(request) + 1) && cut);

  const job = s.job({ ...settings, writer: { username: 'reader', password: reader.password } });
  expect(await verify(s, job)).toMatchObject({ exit: 1, compared: 49, rows: 50, extra: 1, missing: 0 });
  expect(digests().filter(({ status }) => status === undefined)).toHaveLength(3);
});

test('nullable JSON and a rarely filled DEFAULT are compared like any column', async () => {
  const s = await scenario();
  await seed(
    s,
    dated(range(3000)).map((document) => ({ ...document, v: document._id % 2 ? { a: 1 } : null })),
  );
  await s.orders.updateOne({ _id: 1500 }, { $set: { nick: 'own' } });
  await s.sql(`CREATE TABLE orders (_id Int64, v Nullable(JSON), note String, shout String MATERIALIZED upper(note),
    nick String DEFAULT shout, loadedAt DateTime DEFAULT now()) ENGINE = ReplacingMergeTree ORDER BY _id`);
  const job = s.job();
  await succeed(s, job);
  const clean = await s.cli(['verify', job]);
  expect(clean).toMatchObject({ status: 0, stderr: expect.stringMatching(/Not compared.*loadedAt/) });
  expect(clean.stderr).not.toContain('Looking up');

  await s.orders.updateOne({ _id: 1500 }, { $unset: { nick: 1 } });
  await s.orders.updateOne({ _id: 2 }, { $set: { v: { a: 2 } } });

  expect(await verify(s, job)).toMatchObject({
    rows: 3000,
    different: 2,
    streams: [{ fields: { nick: 1, v: 1 } }],
  });
});

test('a table that postSql swaps away is refused', async () => {
  const s = await scenario();
  await seed(s, dated(range(2)));
  await s.sql('CREATE TABLE published (_id Int64) ENGINE = MergeTree ORDER BY _id');
  await s.sql('CREATE TABLE orders AS published');
  const job = s.job({ incremental: null, writer: { postSql: 'EXCHANGE TABLES {table} AND published' } });

  expect(await verify(s, job)).toMatchObject({
    exit: 2,
    error: expect.stringContaining('postSql takes them away'),
  });
});
