import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { ids, range, type Scenario, seed, succeed } from '../../support/steps.js';
import {
  loadAndReorder,
  orders,
  rebuild,
  refusedRebuild,
  reordered,
  startHeld,
  tableInUse,
} from './steps.js';

const count = async (s: Scenario, table: string) =>
  (await s.sql(`SELECT toInt32(count()) AS n FROM ${table}`))[0]!.n;

const feedView = (s: Scenario, source: string) =>
  s.sql(
    `CREATE MATERIALIZED VIEW feed ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY _id AS SELECT _id, _version, _deleted FROM ${source}`,
  );

test('a table that feeds a materialized view stays a table, and feeds it only the later rows', async () => {
  const s = await scenario();
  await loadAndReorder(s, { writer: { table: 'orders' } });
  await feedView(s, 'orders');
  const job = s.job(reordered());

  const { warnings } = await rebuild(s, job);

  expect(warnings).toContainEqual(expect.stringMatching(/stays a plain table.*feed/));
  expect(await tableInUse(s)).toMatchObject({ name: 'orders', sorting_key: 'status, _id' });
  expect(await count(s, 'feed')).toBe(0);
  await s.orders.insertMany(orders([10]));
  await succeed(s, job);
  // The first run after a swap sends the lookback again.
  expect(await ids(s, 'feed')).toEqual([9, 10]);
});

test('a materialized view on the table behind the view is fed by the new table', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s);
  await feedView(s, '_tidemark_orders');

  await rebuild(s, job);

  expect(await tableInUse(s)).toMatchObject({ name: '_tidemark_orders', sorting_key: 'status, _id' });
  await s.orders.insertMany(orders([10]));
  await succeed(s, job);
  // The first run after a swap sends the lookback again.
  expect(await ids(s, 'feed')).toEqual([9, 10]);
});

test.for([
  ['view', 'CREATE VIEW reader AS SELECT customer FROM orders'],
  [
    'dictionary',
    "CREATE DICTIONARY reader (_id Int64, customer String) PRIMARY KEY _id SOURCE(CLICKHOUSE(TABLE 'orders' DB '{db}')) LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0)",
  ],
])('a %s that reads a column which the new table lacks refuses the rebuild', async ([, statement]) => {
  const s = await scenario();
  await seed(s, orders(range(3)));
  await succeed(s, s.job({ writer: { subdocuments: 'text' } }));
  await s.sql(statement!.replace('{db}', s.database));

  const message = await refusedRebuild(s, s.job({ writer: { subdocuments: 'typed' } }));

  expect(message).toMatch(/reader.* would fail on the new .*no column customer/);
});

test('an index that is added during the load is not lost by the swap', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  const held = await startHeld(s, proxy, job);
  await s.sql('ALTER TABLE _tidemark_orders ADD INDEX by_total total TYPE minmax GRANULARITY 4');
  held.release();

  expect((await held.done).json.error).toContain('was changed while the new table was loaded');
  await rebuild(s, job);

  expect((await tableInUse(s)).create_table_query).toContain('INDEX by_total');
});

test('a user without the rights is told them, and those are enough', async () => {
  const runs =
    'SELECT, INSERT, CREATE TABLE, DROP TABLE, CREATE VIEW, DROP VIEW, ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER COMMENT COLUMN';
  const user = (more: string[]) => ({
    password: 'secret-word',
    grants: [`${runs} ON *.*`, 'TABLE ENGINE ON *', ...more],
  });
  const users = {
    runner: user([]),
    builder: user(['ALTER MODIFY COMMENT, ALTER CONSTRAINT ON *.*']),
  };
  const s = await scenario({ clickhouse: { users } });
  const as = (name: string) => ({ writer: { username: name, password: 'secret-word' } });

  const message = await refusedRebuild(s, await loadAndReorder(s, as('runner')));
  await rebuild(s, s.job(reordered(as('builder'))));

  expect(message).toMatch(/GRANT .*ALTER MODIFY COMMENT, ALTER CONSTRAINT/);
  expect(await count(s, 'orders')).toBe(10);
});
