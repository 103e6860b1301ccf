import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { at, dated, range, refusal, type Scenario, seed, succeed } from '../../../support/steps.js';

const NO_MONGO = { database: undefined, collection: undefined };

async function unwound(s: Scenario, lines: string[][]) {
  await seed(
    s,
    dated(range(lines.length)).map((each) => ({ ...each, sku: lines[each._id] })),
  );
  await s.db.createCollection('lines', {
    viewOn: 'orders',
    pipeline: [{ $unwind: { path: '$sku', includeArrayIndex: 'line' } }],
  });
}

test('a view that repeats an _id is refused, and is copied whole with a key', async () => {
  const s = await scenario();
  await unwound(s, [
    ['a', 'b'],
    ['a', 'c'],
  ]);
  const reader = { collection: 'lines', batchSize: 1 };
  expect(await refusal(s, s.job({ reader }))).toMatch(/Two rows of .*lines have the key \{"_id":\d\}.*`key`/);
  expect(await s.sql('SHOW TABLES')).toEqual([]);

  const job = s.job({ reader: { ...reader, key: ['_id', 'line'], projection: ['sku'] } });
  const skus = async () =>
    (await s.sql('SELECT sku FROM lines FINAL ORDER BY _id, line')).map(({ sku }) => sku);
  await succeed(s, job);
  await s.orders.updateOne({ _id: 0 }, { $set: { sku: ['a', 'x', 'y'], updateDate: at(9000) } });
  await succeed(s, job);
  expect(await skus()).toEqual(['a', 'x', 'y', 'a', 'c']);
  expect((await s.cli(['verify', job])).status).toBe(0);

  await s.orders.updateOne({ _id: 1 }, { $set: { sku: ['z'] } });
  expect((await s.cli(['verify', job])).status).toBe(1);
  await s.cli(['verify', job, '--repair', '--force']);
  expect(await skus()).toEqual(['a', 'x', 'y', 'z']);
});

test('a job that accepts repeats reads them all, and the table decides which rows stay', async () => {
  const s = await scenario();
  await unwound(s, [['a', 'b'], ['c']]);
  await s.sql('CREATE TABLE every (_id Int64, sku String) ENGINE = MergeTree ORDER BY _id');
  for (const table of ['every', 'last']) {
    const reader = { collection: 'lines' };
    await succeed(
      s,
      s.job({ name: table, reader, incremental: null, writer: { table }, accept: ['key-repeated'] }),
    );
  }
  expect(await s.sql('SELECT groupArraySorted(9)(sku) AS skus FROM every')).toEqual([
    { skus: ['a', 'b', 'c'] },
  ]);
  expect(await s.sql('SELECT sku FROM last FINAL ORDER BY sku')).toEqual([{ sku: 'b' }, { sku: 'c' }]);
});

test('a full copy into a table that keeps every row is not refused', async () => {
  const s = await scenario();
  await unwound(s, [['a', 'b'], ['c']]);
  await s.sql('CREATE TABLE lines (_id Int64, sku String) ENGINE = MergeTree ORDER BY _id');

  await succeed(s, s.job({ reader: { collection: 'lines' }, incremental: null }));

  expect(await s.sql('SELECT sku FROM lines ORDER BY sku')).toEqual([
    { sku: 'a' },
    { sku: 'b' },
    { sku: 'c' },
  ]);
});

test('a repeat that appears later is refused then', async () => {
  const s = await scenario();
  await unwound(s, [['a'], ['b']]);
  const job = s.job({ reader: { collection: 'lines' } });
  await succeed(s, job);
  await s.orders.updateOne({ _id: 0 }, { $set: { sku: ['a', 'b'], updateDate: at(9000) } });
  expect(await refusal(s, job)).toContain('have the key {"_id":0}');
});

test('a time series, and a key of your own that is not unique, are refused too', async () => {
  const s = await scenario();
  await s.db.createCollection('series', { timeseries: { timeField: 'updateDate' } });
  await s.db
    .collection('series')
    .insertMany([0, 9000].map((seconds) => ({ _id: 1, updateDate: at(seconds) })));
  expect(await refusal(s, s.job({ reader: { collection: 'series' } }))).toContain('have the key {"_id":1}');
  await seed(s, dated([1, 2]));
  expect(await refusal(s, s.job({ reader: { key: 'note' } }))).toContain('have the key {"note":"new"}');
  const transform = [{ use: 'hash', fields: ['note'], secret: 'none' }];
  expect(await refusal(s, s.job({ reader: { key: 'note' }, transform }))).toContain('have the same key');
});

test.each([...SQL_KINDS, 'clickhouse'] as const)(
  'a key of %s that repeats in another run is refused',
  async (kind) => {
    const s = await scenario();
    const isOwn = kind === 'clickhouse';
    const db = isOwn ? { sql: s.sql, url: '${CLICKHOUSE_URL}' } : await sqlDatabase(kind);
    await db.sql(
      `CREATE TABLE t (k varchar(9) NOT NULL, n int, u int) ${isOwn ? 'ENGINE = MergeTree ORDER BY k' : ''}`,
    );
    if (!isOwn) await db.sql('CREATE INDEX by_k ON t (k)');
    await db.sql(`INSERT INTO t VALUES ('a', 1, 1), ('A', 2, 2)`);
    const database = isOwn ? s.database : undefined;
    const job = s.job({
      reader: { use: kind, url: db.url, ...NO_MONGO, database, table: 't', key: 'k', columns: ['n'] },
      incremental: { cursor: 'u' },
      writer: { table: 'copy' },
    });
    await succeed(s, job);
    await succeed(s, job);
    expect(await s.sql('SELECT k, n FROM copy FINAL ORDER BY n')).toEqual([
      { k: 'a', n: 1 },
      { k: 'A', n: 2 },
    ]);
    await db.sql(`INSERT INTO t VALUES ('a', 3, 3)`);
    expect(await refusal(s, job)).toContain('have the key ["a"]');
  },
);

test('a key that repeats in another file is refused, unless the job accepts that', async () => {
  const s = await scenario();
  writeFileSync(join(s.folder, 'a.csv'), 'id,n\n1,1\n2,2\n');
  writeFileSync(join(s.folder, 'b.csv'), 'id,n\n1,3\n');
  const reader = { use: 'file', url: undefined, ...NO_MONGO, path: '../*.csv', name: 'rows', key: 'id' };
  expect(await refusal(s, s.job({ reader, incremental: null }))).toContain('accept: [key-repeated]');
  await succeed(s, s.job({ reader, incremental: null, accept: ['key-repeated'] }));
  expect(await s.sql('SELECT id FROM rows FINAL')).toHaveLength(2);
});

test('a collection that is sharded on another field is refused if two shards have one _id', async () => {
  const s = await scenario({ mongodb: { shards: 2 } });
  await s.mongo.db('admin').command({ shardCollection: `${s.database}.orders`, key: { shop: 'hashed' } });
  const documents = range(20).map((shop) => ({ _id: 1, shop, updateDate: at(0) }));
  // Each shard takes the first that it gets, and refuses the others.
  await expect(s.orders.insertMany(documents, { ordered: false })).rejects.toThrow('duplicate key');
  expect(await refusal(s, s.job())).toContain('have the key {"_id":1}');
  await succeed(s, s.job({ reader: { key: ['_id', 'shop'] } }));
  expect(await s.sql('SELECT shop FROM orders FINAL')).toHaveLength(2);
});
