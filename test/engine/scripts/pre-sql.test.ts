import { expect, test } from 'vitest';
import { STATE_TABLE } from '../../support/state-copy.js';
import { succeed } from '../../support/steps.js';
import { hour, ordersScenario } from '../orders.js';
import { allIds, count, killAtStatement, plainTable, TRUNCATE, verbs } from './script-steps.js';

const reloading = (preSql: unknown, writer = {}) => ({ incremental: null, writer: { preSql, ...writer } });
const AROUND = { writer: { preSql: 'SYSTEM STOP MERGES {table}', postSql: 'DESCRIBE {table}' } };

test.each([
  [TRUNCATE],
  ['ALTER TABLE orders DELETE WHERE 1 = 1'],
  [['DROP TABLE {table}', 'CREATE TABLE {table} AS model', ' ']],
])('%j reloads a plain MergeTree run after run', async (preSql) => {
  const s = await ordersScenario(3, reloading(preSql));
  await plainTable(s);
  await plainTable(s, 'model');
  await succeed(s, s.file);
  await s.orders.deleteOne({ _id: 2 });
  expect((await s.sync('check')).status).toBe(0);
  await succeed(s, s.file);
  expect(await allIds(s)).toEqual([1, 3]);
});

test('a preSql that removes only some rows does not allow a re-send', async () => {
  const s = await ordersScenario(2, reloading('DELETE FROM {table} WHERE _id = 1'));
  await plainTable(s);
  await succeed(s, s.file);
  expect(await s.sync('run')).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('--allow-resend') },
  });
  expect(await allIds(s)).toEqual([1, 2]);
});

test.each([TRUNCATE, 'DROP TABLE {table}'])(
  '%s works on a table and database yet to be made',
  async (preSql) => {
    const s = await ordersScenario(2, reloading(preSql, { view: true }));
    await s.sql(`DROP DATABASE ${s.database} SYNC`);
    await succeed(s, s.file);
    await s.orders.deleteOne({ _id: 1 });
    await succeed(s, s.file);
    expect(await allIds(s, 'orders_current')).toEqual([2]);
  },
);

test('preSql may make the table, and add a column that the job needs', async () => {
  const create = `CREATE TABLE IF NOT EXISTS {table} (_id Int32, amount UInt8) ENGINE = ReplacingMergeTree ORDER BY _id COMMENT '{table}'`;
  const s = await ordersScenario(2, {
    writer: { preSql: create, columns: { _id: 'Int32', amount: 'UInt8' } },
  });
  await succeed(s, s.file);
  const tables = `system.tables WHERE database = '${s.database}' AND name != '${STATE_TABLE}'`;
  expect(await s.sql(`SELECT comment FROM ${tables}`)).toEqual([{ comment: '{table}' }]);

  s.jobWith({
    writer: { preSql: "ALTER TABLE {table} ADD COLUMN IF NOT EXISTS updateDate DateTime64(3, 'UTC')" },
  });
  await s.put(3);
  await succeed(s, s.file);
  expect(await s.sql('SELECT toHour(updateDate) AS hour FROM orders WHERE _id = 3')).toEqual([{ hour: 3 }]);
});

test.each([1, 2])('a run killed at insert %i is resumed without preSql', async (nth) => {
  const s = await ordersScenario(5, reloading(TRUNCATE));
  await succeed(s, s.file);
  await s.killAt(nth);
  expect((await s.sync('plan')).stdout).toContain('not repeated');

  expect((await succeed(s, s.file)).resumed).toBe(true);
  expect(count(s.proxy, 'TRUNCATE')).toBe(2);
  expect(await allIds(s)).toEqual([1, 2, 3, 4, 5]);
});

test.each([false, true])(
  'a killed reload of a table that keeps duplicates starts again with preSql (allowResend: %s)',
  async (allowResend) => {
    const s = await ordersScenario(5, { ...reloading(TRUNCATE), allowResend });
    await plainTable(s);
    await s.killAt(2);

    expect(await succeed(s, s.file)).toMatchObject({ resumed: false, written: 5 });
    expect(await allIds(s)).toEqual([1, 2, 3, 4, 5]);
  },
);

test('a discarded plan starts again with preSql, and a kill during that revives no checkpoint', async () => {
  const s = await ordersScenario(5, reloading(TRUNCATE));
  await plainTable(s);
  await s.killAt(2);
  s.jobWith({ ...reloading(TRUNCATE), reader: { filter: { amount: { $gt: 0 } } } });
  await killAtStatement(s, s.file, 'TRUNCATE', true);
  s.jobWith(reloading(TRUNCATE));
  await s.sql('INSERT INTO orders (_id) VALUES (99)');

  expect((await succeed(s, s.file)).resumed).toBe(false);
  expect(await allIds(s)).toEqual([1, 2, 3, 4, 5]);
});

test('neither a resumed plan nor its catch-up repeats preSql, and postSql follows both', async () => {
  const s = await ordersScenario(3, AROUND);
  await s.killAt(2);
  await s.put(4);
  expect((await succeed(s, s.file)).streams[0].passes).toHaveLength(2);
  expect(verbs(s.proxy).join(' ')).toMatch(/^CREATE SYSTEM (INSERT )+DESCRIBE$/);
  await s.expectCopied();
  expect((await succeed(s, s.file)).written).toBe(0);
  expect((await succeed(s, s.file)).written).toBe(0);
});

test('a backfill has both, unless it comes in the middle of an unfinished run', async () => {
  const s = await ordersScenario(3, AROUND);
  const backfill = () => succeed(s, s.file, '--from', hour(1).toISOString(), '--to', hour(2).toISOString());
  const counts = () => [count(s.proxy, 'SYSTEM'), count(s.proxy, 'DESCRIBE')];
  await s.killAt(2);
  await backfill();
  expect(counts()).toEqual([1, 0]);
  await succeed(s, s.file);
  await backfill();
  expect(counts()).toEqual([2, 2]);
});

test('`rejects retry` runs neither', async () => {
  const settings = reloading(TRUNCATE, { postSql: 'DESCRIBE {table}' });
  const s = await ordersScenario(3, { ...settings, errorLimit: { records: 1 } });
  await plainTable(s);
  await s.put(2, 999);
  await succeed(s, s.file);
  await s.put(2);
  expect((await s.sync('rejects retry')).status).toBe(0);
  expect(await allIds(s)).toEqual([1, 2, 3]);
  expect([count(s.proxy, 'TRUNCATE'), count(s.proxy, 'DESCRIBE')]).toEqual([1, 1]);
});

test('a reject of a discarded copy is written once by the next', async () => {
  const s = await ordersScenario(3, reloading(TRUNCATE));
  await plainTable(s);
  await s.put(2, 999);
  expect((await s.sync('run')).status).toBe(1);
  s.jobWith(reloading(TRUNCATE, { columns: { _id: 'Int32' } }));
  expect((await succeed(s, s.file)).streams[0].unresolvedRejects).toBe(0);
  expect(await allIds(s)).toEqual([1, 2, 3]);
});

test('a failed preSql stops the run before any row', async () => {
  const s = await ordersScenario(2, reloading([TRUNCATE, 'TRUNCATE TABLE nowhere']));
  const { status, json } = await s.sync('run');
  expect(status).toBe(1);
  expect(json.error).toMatch(/^preSql failed at `TRUNCATE TABLE nowhere`.*UNKNOWN_TABLE/);
  expect(s.proxy.inserts).toEqual([]);
});

test('an incremental job may erase another table, and not its own', async () => {
  const s = await ordersScenario(2, { writer: { preSql: 'TRUNCATE TABLE orders_log' } });
  await plainTable(s, 'orders_log');
  await succeed(s, s.file);

  const preSql = `/* nightly */ truncate "${s.database}".\`orders\``;
  s.jobWith({ writer: { preSql } });
  expect((await s.sync('check')).json.findings).toMatchObject([{ level: 'fatal', rule: 'presql-erases' }]);
  expect((await s.sync('run')).status).toBe(2);
  expect(await s.ids()).toEqual([1, 2]);

  s.jobWith(reloading(preSql));
  await succeed(s, s.file, '--adopt-state');
  await succeed(s, s.file);
  expect(await allIds(s)).toEqual([1, 2]);
});

test('plan shows the statements, and neither it nor a dry run sends them', async () => {
  const s = await ordersScenario(2, reloading(TRUNCATE, { postSql: ['OPTIMIZE TABLE {table};'] }));
  await plainTable(s);
  await s.sql('INSERT INTO orders (_id) VALUES (9)');
  const table = `\`${s.database}\`.\`orders\``;
  expect((await s.sync('plan')).json.streams[0].statements).toEqual([
    `-- preSql\nTRUNCATE TABLE ${table}`,
    `-- postSql\nOPTIMIZE TABLE ${table}`,
  ]);
  expect((await succeed(s, s.file, '--dry-run')).written).toBe(2);
  expect(verbs(s.proxy)).toEqual([]);
});

test('two statements in one text are a mistake in the job', async () => {
  const s = await ordersScenario(1, reloading(["SELECT ';'", `SELECT 1; ${TRUNCATE}`]));
  expect((await s.sync('run')).json.error).toMatch(
    /^[^\n]*`writer.preSql.1` holds several statements[^\n]*$/,
  );
});
