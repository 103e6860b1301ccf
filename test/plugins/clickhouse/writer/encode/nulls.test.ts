import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataxText, mongoReader, sqlWriter } from '../../../../job/datax/jobs.js';
import { scenario } from '../../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../../support/sql.js';
import { column, ids, type Scenario, succeed } from '../../../../support/steps.js';

const createTable = (s: Scenario, columns: string) =>
  s.sql(`CREATE TABLE orders (_id Int64, ${columns}, _version UInt64)
    ENGINE = ReplacingMergeTree(_version) ORDER BY _id`);

const insert = (s: Scenario, ...documents: object[]) =>
  s.db.collection<{ _id: number }>('orders').insertMany(documents.map((each, _id) => ({ _id, ...each })));

test('a null is a reject wherever its column cannot hold it', async () => {
  const s = await scenario();
  await createTable(
    s,
    `price Float64, status String DEFAULT 'new', tags Array(String), sizes Map(String, Int8),
     place Tuple(x Int8), lines Nested(qty Int8), note Nullable(String)`,
  );
  await insert(
    s,
    { price: 1.5, note: null },
    { price: null },
    { price: '' },
    { status: null },
    { tags: null },
    { tags: [null] },
    { sizes: { a: null } },
    { place: { x: null } },
    { lines: null },
    { lines: [{ qty: null }] },
  );
  const job = s.job({ incremental: null, writer: { emptyAsNull: true }, errorLimit: { records: 100 } });

  expect(await succeed(s, job)).toMatchObject({ written: 1, rejected: 9 });
  expect(await ids(s)).toEqual([0]);
});

test.each([{ onLoss: null }, { nullAsDefault: true }])('with %j a null is the default', async (writer) => {
  const s = await scenario();
  await createTable(s, `price Float64, status String DEFAULT 'new'`);
  await insert(s, { price: null, status: null });

  const { converted } = await succeed(s, s.job({ incremental: null, writer }));

  expect(await s.sql('SELECT price, status FROM orders')).toEqual([{ price: 0, status: 'new' }]);
  expect(converted).toEqual({
    'price: null stored as the default': 1,
    'status: null stored as the default': 1,
  });
});

test('a missing field is counted where its column can show neither NULL nor a DEFAULT', async () => {
  const s = await scenario();
  await createTable(s, 'price Float64, note Nullable(String), rank Int8 DEFAULT 5, tags Array(String)');
  await insert(s, { price: 2, note: 'a', rank: 1, tags: ['a'] }, {});

  const { converted } = await succeed(s, s.job({ incremental: null }));

  expect(await column(s, 'price')).toEqual([2, 0]);
  expect(converted).toEqual({ 'price: missing, stored as the default': 1 });
});

test('a column whose type Tidemark chose becomes Nullable when its source column does', async () => {
  const [s, source] = [await scenario(), await sqlDatabase('postgres')];
  await source.sql('CREATE TABLE orders (id int PRIMARY KEY, price float8 NOT NULL)');
  await source.sql('INSERT INTO orders VALUES (1, 1.5)');
  const reader = { use: 'postgres', url: source.url, table: 'orders' };
  const job = s.job({ incremental: null, reader: { ...reader, database: undefined, collection: undefined } });
  await succeed(s, job);
  await source.sql('ALTER TABLE orders ALTER price DROP NOT NULL');
  await source.sql('INSERT INTO orders VALUES (2, NULL)');

  expect(await succeed(s, job)).toMatchObject({ rejected: 0, warnings: [] });
  expect(await s.sql('SELECT price FROM orders FINAL ORDER BY id')).toEqual([
    { price: 1.5 },
    { price: null },
  ]);
});

test.each(SQL_KINDS)('%s makes up no value for a null, unless `onLoss: null` allows it', async (kind) => {
  const [s, copy] = [await scenario(), await sqlDatabase(kind)];
  await copy.sql(`CREATE TABLE orders (_id int PRIMARY KEY, paid timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    price int NOT NULL DEFAULT 9)`);
  await insert(s, { paid: null }, { price: null }, {});
  const writer = { use: kind, url: copy.url, database: undefined };
  const job = { incremental: null, errorLimit: { records: 9 } };

  expect(await succeed(s, s.job({ ...job, writer }))).toMatchObject({ written: 1, rejected: 2 });
  expect((await succeed(s, s.job({ ...job, writer: { ...writer, onLoss: null } }))).converted).toEqual({
    'paid: null stored as the default': 1,
    'price: null stored as the default': 1,
  });
});

test('a DataX file stores the default for a null, and so does its conversion', async () => {
  const s = await scenario();
  await s.sql('CREATE TABLE orders (id Int32, price Float64) ENGINE = MergeTree ORDER BY id');
  await insert(s, { price: null });
  const { username, password, host } = new URL(s.env.CLICKHOUSE_URL!);
  const file = join(s.folder, 'daily.json');
  const reader = mongoReader({
    address: ['${MONGODB_URL}'],
    dbName: s.database,
    column: [{ name: '_id' }, { name: 'price' }],
  });
  const writer = sqlWriter(
    'clickhouse',
    { username, password, column: ['id', 'price'], preSql: ['TRUNCATE TABLE @table'] },
    { jdbcUrl: `jdbc:clickhouse://${host}/${s.database}` },
  );
  writeFileSync(file, dataxText({ reader, writer }));
  await s.cli(['convert', file, '-o', 'native.yaml']);

  for (const job of [file, 'native.yaml']) {
    expect(await succeed(s, job)).toMatchObject({ written: 1, rejected: 0 });
    expect(await s.sql('SELECT * FROM orders')).toEqual([{ id: 0, price: 0 }]);
  }
});
