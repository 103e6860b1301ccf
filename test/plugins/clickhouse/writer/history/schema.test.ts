import { Decimal128, Double } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../../../support/scenario.js';
import { range, refusal, type Scenario, seed, succeed } from '../../../../support/steps.js';
import { markAsReleased } from '../../released-table.js';
import { change, historyJob, hour, order, remove, states, STORAGE } from './support.js';

/** Drops the table, so that the next run makes another. */
async function startOver(s: Scenario, job: string) {
  for (const name of ['orders', '_tidemark_orders']) await s.sql(`DROP TABLE ${name}`);
  expect((await s.cli(['state', 'reset', job, '--yes'])).status).toBe(0);
}

test('new columns and wider types reach the earlier states with every digit', async () => {
  const s = await scenario();
  const lines = [{ sku: 'a' }, { sku: 'b' }];
  await seed(s, [
    order(1, 'A', 1, { count: 1, price: new Double(19.99), lines, box: { tags: ['x'] } }),
    order(2, 'A', 1, { lines }),
  ]);
  const job = historyJob(s);
  await succeed(s, job);
  await change(s, 1, {
    count: 1.5,
    price: Decimal128.fromString('20.10'),
    lines: [{ sku: 'a', qty: 2 }],
    note: 'new',
    updateDate: hour(2),
  });
  await succeed(s, job);
  await succeed(s, job, '--full');
  expect(await states(s, 'toString((count, price, lines.qty, note, box.tags))')).toEqual([
    [1, "(1,19.99,[NULL,NULL],NULL,['x'])", 1, 2],
    [1, "(1.5,20.1,[2],'new',['x'])", 2, null],
    [2, '(NULL,NULL,[NULL,NULL],NULL,[])', 1, null],
  ]);
  const types = (name: string) => s.sql(`SELECT DISTINCT toTypeName(count), toTypeName(price) FROM ${name}`);
  expect(await types('orders_history')).toEqual(await types('orders'));
});

test('a value that moves from _extra into a new column adds no state', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1)]);
  const keeping = historyJob(s, { writer: { schemaChanges: 'keep' } });
  await succeed(s, keeping);
  await seed(s, [order(2, 'A', 2, { note: 'old' }), order(3, 'A', 3)]);
  await succeed(s, keeping);
  await seed(s, [order(4, 'A', 4, { note: 'new' })]);
  await succeed(s, historyJob(s));
  expect(await states(s, 'note')).toEqual([
    [1, null, 1, null],
    [2, 'old', 2, null],
    [3, null, 3, null],
    [4, 'new', 4, null],
  ]);
});

test.each(['typed', 'text', 'json'])('sub-documents that are stored as %s', async (subdocuments) => {
  const s = await scenario();
  const nested = (city: string) => ({
    address: { city },
    lines: [{ sku: city, size: { n: 1 } }],
    byDay: { '2024-01-01': 1 },
  });
  await seed(s, [order(1, 'A', 1, nested('Oslo'))]);
  const job = historyJob(s, { writer: { subdocuments }, deletes: { hard: 'mirror' } });
  await succeed(s, job);
  await change(s, 1, { ...nested('Rome'), updateDate: hour(2) });
  await succeed(s, job);
  await succeed(s, job, '--full');
  const [last] = await s.sql('SELECT * EXCEPT (_synced_at, _version, _deleted) FROM orders');
  await seed(s, [order(2, 'A', 3)]);
  await remove(s, 1);
  await succeed(s, job);
  expect((await s.cli(['verify', job, '--repair'])).status).toBe(0);
  expect(await states(s)).toEqual([
    [1, 'A', 1, 2],
    [1, 'A', 2, 'read'],
    [2, 'A', 3, null],
  ]);
  const rows = await s.sql(
    'SELECT * EXCEPT (_valid_from, _valid_to) FROM orders_history ORDER BY _valid_from',
  );
  expect(rows[1]).toEqual(last);
});

test('it can be turned on for a table that exists, and on again after a pause', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 2), order(3, 'A', 3), order(4, 'A', 3)]);
  const edit = { deletes: { hard: 'mirror' } };
  const runWithout = async () => {
    await succeed(s, s.job(edit));
    expect((await s.cli(['verify', s.job(edit), '--repair'])).status).toBe(0);
  };
  await runWithout();
  await remove(s, 4);
  await runWithout();
  await change(s, 1, { status: 'B', updateDate: hour(4) });
  await succeed(s, historyJob(s, edit));
  await succeed(s, historyJob(s, edit), '--full');
  expect(await states(s)).toEqual([
    [1, 'A', 1, 4],
    [1, 'B', 4, null],
    [2, 'A', 2, null],
    [3, 'A', 3, null],
  ]);

  await change(s, 2, { status: 'B', updateDate: hour(5) });
  await remove(s, 3);
  await runWithout();
  await succeed(s, historyJob(s, edit));
  expect((await states(s)).slice(2)).toEqual([
    [2, 'A', 2, 5],
    [2, 'B', 5, null],
    [3, 'A', 3, 'read'],
  ]);
});

test('a large table is copied into a new history in slices', async () => {
  const s = await scenario();
  await seed(s, [order(0, 'A', 1)]);
  const edit = { audit: false, writer: { orderBy: 'status' } };
  await succeed(s, s.job(edit));
  await s.sql(
    `INSERT INTO _tidemark_orders (_id, status, _version) SELECT number + 1, toString(number % 7), 1 FROM numbers(260000)`,
  );
  await succeed(s, historyJob(s, edit));
  expect(await s.sql('SELECT count() AS rows, uniqExact(_id) AS keys FROM orders_history')).toEqual([
    { rows: 260_001, keys: 260_001 },
  ]);
});

test('a history that was dropped or emptied starts again from the table', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1)]);
  const job = historyJob(s);
  await succeed(s, job);
  for (const statement of [
    `DROP TABLE ${STORAGE}`,
    `TRUNCATE TABLE ${STORAGE}`,
    'DROP VIEW orders_history',
  ]) {
    await s.sql(statement);
    await succeed(s, job);
    expect(await states(s)).toEqual([[1, 'A', 1, null]]);
  }
});

test('a table that is made anew with other types keeps its history, and no earlier value changes', async () => {
  const s = await scenario();
  const fields = { code: 'x1', count: 7, lines: [{ sku: 'a' }] };
  await seed(s, [order(1, 'A', 1, fields), order(2, 'A', 1, { ...fields, code: '2' })]);
  const job = historyJob(s, { writer: { subdocuments: 'text' } });
  await succeed(s, job);
  await change(s, 1, { code: '5', updateDate: hour(2) });
  await succeed(s, job);
  await remove(s, 2);
  await startOver(s, job);

  await succeed(s, historyJob(s, { writer: { overrides: { code: 'Nullable(Int32)', count: 'UInt8' } } }));
  expect(await states(s, 'toString((code, code_before_1, count, lines.sku, lines_before_1))')).toEqual([
    [1, `(NULL,'x1',7,[],'[{"sku":"a"}]')`, 1, 2],
    [1, "(5,NULL,7,['a'],NULL)", 2, null],
    [2, `(NULL,'2',7,[],'[{"sku":"a"}]')`, 1, 'read'],
  ]);
});

test('a TTL removes the states that have ended, and brings none back', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 1), order(3, 'A', 1)]);
  const deletes = { field: 'gone', equals: true };
  await succeed(s, historyJob(s, { deletes }));
  await change(s, 1, { status: 'B', updateDate: hour(2) });
  await change(s, 2, { gone: true, updateDate: hour(2) });
  await change(s, 3, { status: 'B', updateDate: new Date() });
  await succeed(s, historyJob(s, { deletes }));

  await succeed(s, historyJob(s, { deletes, writer: { history: { ttl: '30d' } } }));
  const kept = [
    [1, 'B', 2, null],
    [3, 'A', 1, 'read'],
    [3, 'B', 'read', null],
  ];
  expect(await states(s)).toEqual(kept);
  await s.sql(`ALTER TABLE ${STORAGE} MATERIALIZE TTL SETTINGS mutations_sync = 2`);
  await succeed(s, historyJob(s, { deletes }), '--full');
  expect(await states(s)).toEqual(kept);
  expect((await s.sql(`SHOW CREATE TABLE ${STORAGE}`))[0]!.statement).not.toContain('TTL');
});

test('keys of a second type, and a second job, get states of their own', async () => {
  const s = await scenario();
  await seed(s, [{ _id: '1', status: 'text', updateDate: hour(1) }]);
  await seed(s, [{ _id: '1', status: 'other', updateDate: hour(2) }], 'archive');
  const writer = { history: true, table: 'orders' };
  const job = s.job({ writer });
  await succeed(s, job);
  await seed(s, [order(1, 'number', 3)]);
  await succeed(s, job);
  const other = { reader: { collection: 'archive' }, writer };
  await succeed(s, s.job(other, 'jobs/archive.yaml'));
  await s.orders.updateOne({ status: 'text' }, { $set: { status: 'edited', updateDate: hour(4) } });
  await succeed(s, job, '--full');
  expect(await states(s, '[status, _source]')).toEqual([
    [1, ['text', 'orders/orders'], 1, 4],
    [1, ['other', 'archive/archive'], 2, null],
    [1, ['number', 'orders/orders'], 3, null],
    [1, ['edited', 'orders/orders'], 4, null],
  ]);

  const expiring = s.job({ ...other, writer: { ...writer, history: { ttl: '1d' } } }, 'jobs/archive.yaml');
  expect(await refusal(s, expiring)).toContain('Set `history: true`');
});

test.each([
  [
    'a table that keeps every row',
    { writer: { engine: 'MergeTree' }, accept: ['table-duplicates'] },
    '',
    'does not keep the newest row',
  ],
  ['a name that is taken', {}, 'CREATE TABLE orders_history (n Int8) ENGINE = Log', 'is not the history of'],
  [
    'a field with a name of the history',
    { transform: [{ use: 'set', fields: { _valid_to: 1 } }] },
    '',
    'has a column _valid_to',
  ],
])('%s is refused with the fix', async (_, edit, statement, message) => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1)]);
  if (statement) await s.sql(statement);
  const error = await refusal(s, historyJob(s, edit));
  expect(error).toContain(message);
  expect(error).toContain('or remove `writer.history`');
});

test('the missing grants are named before the first row, and they are enough', async () => {
  const password = 'a password';
  const onDatabase =
    'CREATE DATABASE, CREATE TABLE, DROP TABLE, CREATE VIEW, SELECT, INSERT, ALTER COLUMN, ALTER CONSTRAINT ON shop.*';
  const further = [
    `ALTER ORDER BY, ALTER TTL, ALTER MODIFY COMMENT ON shop.${STORAGE}`,
    'DROP VIEW ON shop.orders_history',
  ];
  const users = {
    few: { password, grants: [onDatabase, 'TABLE ENGINE ON ReplacingMergeTree'] },
    enough: { password, grants: [onDatabase, 'TABLE ENGINE ON ReplacingMergeTree', ...further] },
  };
  const s = await scenario({ clickhouse: { users } });
  const jobOf = (username: string, history: unknown = true) =>
    historyJob(s, { writer: { database: 'shop', username, password: '${PASSWORD}', history } });
  s.env.PASSWORD = password;
  await seed(s, [order(1, 'A', 1, { count: 1 })]);
  expect(await refusal(s, jobOf('few'))).toContain(
    'GRANT ALTER ORDER BY, ALTER TTL, ALTER MODIFY COMMENT ON',
  );

  await succeed(s, jobOf('enough'));
  await change(s, 1, { count: 1.5, note: 'new', updateDate: new Date() });
  await succeed(s, jobOf('enough', { ttl: '1d' }));
  expect(await states(s, 'count', 'shop.orders_history')).toEqual([
    [1, 1, 1, 'read'],
    [1, 1.5, 'read', null],
  ]);
});

test('a table of an earlier release, which has no view and no time of insert, gets a history', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1)]);
  const writer = { table: 'orders', subdocuments: 'text' };
  await succeed(s, s.job({ incremental: null, writer }));
  await markAsReleased(s.sql, 'orders');
  await s.sql('ALTER TABLE orders DROP COLUMN _synced_at');
  await change(s, 1, { status: 'B' });
  await succeed(s, historyJob(s, { incremental: null, writer }));
  expect(await states(s)).toEqual([
    [1, 'A', 'read', 'read'],
    [1, 'B', 'read', null],
  ]);
});

test('parallel tasks that meet new fields and wider values keep one state for each document', async () => {
  const s = await scenario();
  const ids = range(3000);
  const late = (id: number) => (id % 700 === 699 ? { [`field${id}`]: id, count: id + 0.5 } : {});
  await seed(
    s,
    ids.map((id) => order(id, 'A', 1, { count: id })),
  );
  const job = historyJob(s, { incremental: null, channels: 3, reader: { batchSize: 300 } });
  await succeed(s, job);
  await s.orders.deleteMany({});
  await seed(
    s,
    ids.map((id) => order(id, id % 2 ? 'B' : 'A', 1, { count: id, ...late(id) })),
  );
  await succeed(s, job);
  expect(
    await s.sql(
      'SELECT status, count() AS rows, count(_valid_to) AS ended FROM orders_history GROUP BY status ORDER BY status',
    ),
  ).toEqual([
    { status: 'A', rows: 3000, ended: 1500 },
    { status: 'B', rows: 1500, ended: 0 },
  ]);
});

test('a table at its limit of columns, with long names, has a history', async () => {
  const s = await scenario();
  const fields = Object.fromEntries(range(400).map((n) => [`a_field_with_quite_a_long_name_number_${n}`, n]));
  await seed(s, [order(1, 'A', 1, fields)]);
  const job = historyJob(s, { deletes: { field: 'gone', equals: true } });
  await succeed(s, job);
  await change(s, 1, { a_field_with_quite_a_long_name_number_0: 5, updateDate: hour(2) });
  await succeed(s, job);
  await change(s, 1, { gone: true, updateDate: hour(3) });
  await succeed(s, job);
  expect(await states(s, 'a_field_with_quite_a_long_name_number_0')).toEqual([
    [1, 0, 1, 2],
    [1, 5, 2, 3],
  ]);
});

test("a user's table, with rich types and no tombstones, has a history", async () => {
  const s = await scenario();
  await s.sql(
    `CREATE TABLE orders (_id Int32, status Enum8('A' = 1, 'B' = 2), ratio Float32, tags Map(LowCardinality(String), UInt8),
       lines Nested(sku LowCardinality(String), qty UInt8), place Tuple(x Float64, y Float64), twice Float32 MATERIALIZED ratio * 2,
       _version UInt64) ENGINE = ReplacingMergeTree(_version) PARTITION BY _id % 2 ORDER BY _id`,
  );
  const fields = { ratio: NaN, tags: { a: 1 }, lines: [{ sku: 'a', qty: 1 }], place: { x: 1, y: 2 } };
  await seed(
    s,
    [1, 2, 3].map((id) => order(id, 'A', 1, fields)),
  );
  const job = historyJob(s, { deletes: { field: 'gone', equals: true } });
  await succeed(s, job);
  await change(s, 1, { status: 'B', updateDate: hour(2) });
  await change(s, 2, { gone: true, updateDate: hour(2) });
  await succeed(s, job, '--full');
  expect(await states(s)).toEqual([
    [1, 'A', 1, 2],
    [1, 'B', 2, null],
    [2, 'A', 1, 2],
    [3, 'A', 1, null],
  ]);
});
