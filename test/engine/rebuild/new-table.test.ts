import { expect, test } from 'vitest';
import { markAsReleased } from '../../plugins/clickhouse/released-table.js';
import { scenario } from '../../support/index.js';
import { sqlDatabase } from '../../support/sql.js';
import { column, ids, range, refusal, saved, seed, succeed } from '../../support/steps.js';
import {
  expectMatch,
  loadAndReorder,
  orders,
  rebuild,
  refusedRebuild,
  reordered,
  tableInUse,
  tables,
} from './steps.js';

test('the refusal of a new order names the rebuild, which applies order, partitions and types', async () => {
  const s = await scenario();
  await loadAndReorder(s);
  const writer = { partitionBy: 'toYear(updateDate)', overrides: { total: 'Decimal(9, 2)' } };
  const job = s.job(reordered({ writer }));
  const { watermark } = await saved(s, job);
  expect(await refusal(s, job)).toContain('`sync rebuild`');

  const result = await rebuild(s, job);

  expect(result).toMatchObject({
    warnings: [],
    tables: [{ outcome: 'swapped', resumed: false, counts: { loaded: 10, verified: 10, carried: 0 } }],
  });
  expect(await tableInUse(s)).toMatchObject({
    name: '_tidemark2_orders',
    sorting_key: 'status, _id',
    partition_key: 'toYear(updateDate)',
  });
  expect(
    await s.sql('SELECT toTypeName(total) AS type, toInt32(count()) AS rows FROM orders GROUP BY type'),
  ).toEqual([{ type: 'Decimal(9, 2)', rows: 10 }]);
  expect((await saved(s, job)).watermark).toEqual(watermark);
  await s.orders.updateOne({ _id: 9 }, { $set: { status: 'sent' } });
  expect(await succeed(s, job)).toMatchObject({ read: 1, warnings: [], audit: { repaired: 0 } });
  expect((await column(s, 'status')).slice(8)).toEqual(['open', 'sent']);
  await expectMatch(s, job);
  const states = await s.cli(['state', 'show', '--json']);
  expect(states.stdout).not.toContain('rebuild');
});

test('a dry run shows how the definitions differ, and changes nothing', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  const before = proxy.requests.length;

  const { status, stdout } = await s.cli(['rebuild', job, '--dry-run']);

  expect(status).toBe(0);
  expect(stdout).toContain('- ORDER BY (_id)');
  expect(stdout).toContain('+ ORDER BY (status, _id)');
  expect(stdout).not.toContain('customer.city');
  const changes = proxy.requests
    .slice(before)
    .filter(({ query }) => /^\s*(CREATE|ALTER|INSERT|DROP)/.test(query));
  expect(changes).toEqual([]);
});

test('a table of the first release gets typed columns and a view, also for the rows that it only keeps', async () => {
  const s = await scenario();
  const deletes = { hard: 'keep' };
  await seed(s, orders(range(4)));
  await succeed(s, s.job({ deletes, writer: { table: 'orders', subdocuments: 'text' } }));
  await markAsReleased(s.sql, 'orders');
  await s.orders.deleteOne({ _id: 1 });
  const job = s.job({ deletes });

  expect((await rebuild(s, job)).tables[0].counts).toMatchObject({ loaded: 3, carried: 1 });

  expect(await s.sql('SELECT customer.city AS city, _extra FROM orders ORDER BY _id')).toEqual(
    range(4).map((id) => ({ city: `city ${id}`, _extra: '{}' })),
  );
  expect(await tables(s)).toEqual(['_tidemark2_orders', '_tidemark3_orders', 'orders']);
  expect((await tableInUse(s)).name).toBe('_tidemark2_orders');
  expect(await succeed(s, job)).toMatchObject({ read: 1, warnings: [] });
  await expectMatch(s, job);
});

test('a plain table stays one, and its view of the current rows goes on working', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s, { writer: { table: 'facts', view: true } });

  await rebuild(s, job);

  expect(await tableInUse(s, 'facts')).toMatchObject({ name: 'facts', sorting_key: 'status, _id' });
  expect(await s.sql('SELECT toInt32(count()) AS rows FROM facts_current')).toEqual([{ rows: 10 }]);
  expect(await succeed(s, job)).toMatchObject({ read: 1, warnings: [] });
});

test('a job without a cursor is copied once', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s, { incremental: null });

  expect((await rebuild(s, job)).tables[0].counts.loaded).toBe(10);

  expect(await succeed(s, job)).toMatchObject({ written: 10, warnings: [] });
  expect(await ids(s)).toEqual(range(10));
});

test('--stream rebuilds one table, and a table that Tidemark did not create is left as it is', async () => {
  const s = await scenario();
  for (const name of ['orders', 'returns', 'own']) await seed(s, orders(range(3)), name);
  await s.sql(
    'CREATE TABLE own (_id Int64, _extra String, _version UInt64) ENGINE = ReplacingMergeTree(_version) ORDER BY _id',
  );
  const job = s.job({ reader: { collections: ['*'] } });
  await succeed(s, job);

  const one = await rebuild(s, job, '--stream', 'returns');
  const all = await rebuild(s, job);

  expect(one.tables.map(({ streams }) => streams)).toEqual([['returns']]);
  expect(all.tables.map(({ streams }) => streams)).toEqual([['orders'], ['returns']]);
  expect(all.warnings).toEqual([expect.stringMatching(/did not create .*own.* It is left as it is/)]);
  expect(await refusedRebuild(s, job, '--stream', 'own')).toContain('did not create');
  expect(await succeed(s, job)).toMatchObject({ read: 3 });
});

test('what refuses a run refuses a rebuild, so that it cannot carry over values that are now hidden', async () => {
  const s = await scenario();
  await loadAndReorder(s);

  const job = s.job(reordered({ transform: [{ use: 'drop', fields: ['customer'] }] }));

  expect(await refusedRebuild(s, job)).toContain('Run once with --full');
});

test('the old table is dropped by the first run after its time', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s);

  const {
    tables: [first],
  } = await rebuild(s, job, '--keep', '3s');
  expect(first.kept.table).toBe(`${s.database}._tidemark_orders`);
  await expect.poll(() => Date.now(), { timeout: 10_000 }).toBeGreaterThan(Date.parse(first.kept.until));
  await succeed(s, job);
  expect(await tables(s)).toEqual(['_tidemark2_orders', 'orders']);

  expect((await rebuild(s, job, '--keep', '0s')).tables[0].kept).toBeNull();
  expect(await tables(s)).toEqual(['_tidemark3_orders', 'orders']);
  expect(await ids(s)).toEqual(range(10));
});

test('when an int key becomes bigint, the advice is a rebuild, and the row then arrives', async () => {
  const [s, db] = [await scenario(), await sqlDatabase('postgres')];
  await db.sql('CREATE TABLE orders (id int PRIMARY KEY, u timestamptz); CREATE INDEX ON orders (u, id)');
  await db.sql("INSERT INTO orders VALUES (1, '2024-01-01')");
  const reader = {
    use: 'postgres',
    url: db.url,
    database: undefined,
    collection: undefined,
    table: 'orders',
  };
  const job = s.job({ reader, incremental: { cursor: 'u' } });
  await succeed(s, job);
  await db.sql(
    "ALTER TABLE orders ALTER id TYPE bigint; INSERT INTO orders VALUES (5000000000, '2024-01-02')",
  );

  const { status, stderr } = await s.run(job);
  await rebuild(s, job);

  expect(status).not.toBe(0);
  expect(stderr).toContain('`sync rebuild`');
  expect(stderr).not.toContain('ALTER');
  expect((await succeed(s, job)).streams[0].unresolvedRejects).toBe(0);
  expect(await s.sql('SELECT toString(id) AS id FROM orders ORDER BY id')).toEqual([
    { id: '1' },
    { id: '5000000000' },
  ]);
});

test('a mask that a column cannot store is refused with steps that work', async () => {
  const s = await scenario();
  await seed(s, orders(range(3)));
  const masked = { transform: [{ use: 'hash', fields: ['_id'], secret: 'none' }] };
  const writer = { overrides: { _id: 'String' } };
  await succeed(s, s.job());

  const message = await refusal(s, s.job(masked));
  await rebuild(s, s.job({ writer }));
  await succeed(s, s.job({ ...masked, writer }), '--full');

  expect(message).toMatch(/declare _id as String.*`sync rebuild`.*--full/);
  expect(await column(s, 'length(_id) > 20')).toEqual([1, 1, 1]);
});
