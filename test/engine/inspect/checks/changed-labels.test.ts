// A stream's rows in a shared table are known by their label, so a load under a new label would double them.
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { loseState } from '../../../support/state-copy.js';
import { at, dated, range, refusal, type Scenario, seed, succeed } from '../../../support/steps.js';

const COLUMNS = '_id Int64, note String, updateDate DateTime64(3)';
const LABELLED = `CREATE TABLE orders (${COLUMNS}, _source String) ENGINE = ReplacingMergeTree ORDER BY (_id, _source)`;
const LABEL_CHANGED = 'accept: [label-changed]';

async function threeOrders(table?: string, options?: Parameters<typeof scenario>[0]) {
  const s = await scenario(options);
  await seed(s, dated(range(3)));
  if (table) await s.sql(table);
  return s;
}

const reset = (s: Scenario, job: string) => s.cli(['state', 'reset', job, '--yes']);
const follow = (s: Scenario, advice: string) => s.sql(/(DELETE FROM|ALTER TABLE) [^;]+/.exec(advice)![0]);
const labels = async (s: Scenario) =>
  Object.fromEntries(
    (await s.sql('SELECT _source, count() AS n FROM orders FINAL GROUP BY 1')).map((row) => [
      row._source,
      row.n,
    ]),
  );

test.each(
  [
    ['eu', 'europe'],
    [undefined, 'eu'],
    ['eu', undefined],
  ].flatMap(([from, to]) => [
    { from, to, kind: 'a created table', table: undefined },
    { from, to, kind: 'a table of your own', table: LABELLED },
  ]),
)('`source` from $from to $to is refused in $kind, with or without state', async ({ from, to, table }) => {
  const s = await threeOrders(table);
  await succeed(s, s.job({ writer: { source: from } }));
  const job = s.job({ writer: { source: to } });

  const message = await refusal(s, job);
  expect(message).toContain(LABEL_CHANGED);
  expect(message).not.toContain('emptied');
  expect(await refusal(s, job, '--adopt-state')).toContain(LABEL_CHANGED);
  await reset(s, job);
  expect(await refusal(s, job)).toContain(LABEL_CHANGED);
  await loseState(s);
  expect(await refusal(s, job)).toContain(LABEL_CHANGED);

  await follow(s, message);
  await succeed(s, job);
  expect(await labels(s)).toEqual({ [to ?? 'orders/orders']: 3 });
});

test.each([undefined, LABELLED])(
  "another job's copy of the same documents is left alone (%#)",
  async (table) => {
    const s = await threeOrders(table);
    await succeed(s, s.job({ writer: { source: 'us' } }, 'jobs/us.yaml'));
    await succeed(s, s.job({ writer: { source: 'eu' } }));
    const job = s.job({ writer: { source: 'europe' } });

    await follow(s, await refusal(s, job));
    await reset(s, job);
    await succeed(s, job);

    expect(await labels(s)).toEqual({ us: 3, europe: 3 });
  },
);

test('a renamed job is refused by a table of your own, unless it has a `source`', async () => {
  const s = await threeOrders(LABELLED);
  await succeed(s, s.job());
  await follow(s, await refusal(s, s.job({}, 'jobs/renamed.yaml')));

  await succeed(s, s.job({ writer: { source: 'eu' } }, 'jobs/first.yaml'));
  await succeed(s, s.job({ writer: { source: 'eu' } }, 'jobs/second.yaml'));
  await loseState(s);
  expect(await refusal(s, s.job({ writer: { source: 'us' } }, 'jobs/second.yaml'))).toContain(LABEL_CHANGED);
});

test('the state tells of the old label where the user may not write comments', async () => {
  const users = { app: { password: 'secret', grants: ['SELECT, INSERT ON *.*'] } };
  const s = await threeOrders(LABELLED, { clickhouse: { users } });
  const job = (source: string) => s.job({ writer: { username: 'app', password: 'secret', source } });
  await succeed(s, job('eu'));
  await reset(s, job('eu'));

  expect(await refusal(s, job('europe'))).toContain(LABEL_CHANGED);
});

test("a job cannot take another source's label", async () => {
  const s = await threeOrders();
  await seed(s, dated(range(2)), 'us');
  await succeed(s, s.job({ writer: { source: 'eu' } }));
  const writer = { table: 'orders', source: 'us' };
  await succeed(s, s.job({ reader: { collection: 'us' }, writer }, 'jobs/us.yaml'));
  const job = s.job({ writer });

  expect(await refusal(s, job)).toContain('also named us');
  await reset(s, job);
  expect(await refusal(s, job)).toContain('also named us');
});

test('a full copy whose preSql empties the table may change its label', async () => {
  const s = await threeOrders();
  for (const source of ['eu', 'europe'])
    await succeed(s, s.job({ incremental: null, writer: { source, preSql: 'TRUNCATE TABLE {table}' } }));
  expect(await labels(s)).toEqual({ europe: 3 });
});

test.each([
  [undefined, { 'orders/orders': 3, 'orders/more': 2 }],
  ['eu', { eu: 3, 'eu/more': 2 }],
])('a second collection joins the table of the first at once, with the `source` %s', async (source, rows) => {
  const s = await threeOrders();
  await seed(s, dated(range(2)), 'more');
  const writer = { table: 'orders', source };
  await succeed(s, s.job({ writer }));
  await s.orders.updateMany({}, { $set: { note: 'changed', updateDate: at(100 * 3600) } });
  const job = s.job({ reader: { collections: ['orders', 'more'] }, writer });

  expect((await s.cli(['check', job, '--json'])).json.findings).toEqual([]);
  expect(await succeed(s, job)).toMatchObject({ written: 5 });
  expect(await succeed(s, job)).toMatchObject({ written: 0 });
  await succeed(s, s.job({ writer }), '--full');
  await s.proxyMongo();
  await succeed(s, s.job({ reader: { collections: ['orders', 'more'] }, writer }), '--adopt-state', '--full');

  expect(await labels(s)).toEqual(rows);
});

test('the advice for sharing a table of your own can be followed, and doubles no row', async () => {
  const s = await threeOrders(`CREATE TABLE orders (${COLUMNS}) ENGINE = ReplacingMergeTree ORDER BY _id`);
  await seed(s, dated(range(2)), 'more');
  await succeed(s, s.job());
  const job = s.job({ reader: { collections: ['orders', 'more'] }, writer: { table: 'orders' } });

  await follow(s, await refusal(s, job));
  expect(await refusal(s, job, '--stream', 'orders')).toContain(LABEL_CHANGED);
  await loseState(s);
  await follow(s, await refusal(s, job, '--stream', 'orders'));
  await succeed(s, job);

  expect(await labels(s)).toEqual({ 'orders/orders': 3, 'orders/more': 2 });
});

/** Runs a job with one label, and returns the same job with another, and its refusal, which a reset does not end. */
async function relabelled(s: Scenario, writer: object) {
  await succeed(s, s.job({ writer: { ...writer, source: 'eu' } }));
  const job = s.job({ writer: { ...writer, source: 'europe' } });
  const message = await refusal(s, job);
  expect(message).toContain(LABEL_CHANGED);
  expect(message).not.toMatch(/emptied|adopt-state/);
  await reset(s, job);
  expect(await refusal(s, job)).toContain(LABEL_CHANGED);
  return { job, message };
}

test.each(SQL_KINDS)('a changed `source` is refused in %s, and the advice works', async (kind) => {
  const [db, s] = [await sqlDatabase(kind), await threeOrders()];
  const { job, message } = await relabelled(s, { use: kind, url: db.url, database: undefined, table: 't' });

  await db.sql(/DELETE FROM [^;]+/.exec(message)![0]);
  await succeed(s, job);

  expect(await db.sql('SELECT _source FROM t')).toEqual(Array(3).fill({ _source: 'europe' }));
});

test('a changed `source` is refused in MongoDB, and the advice works', async () => {
  const s = await threeOrders();
  const { job, message } = await relabelled(s, { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copy' });
  const copy = s.db.collection('copy');

  await copy.deleteMany(JSON.parse(/deleteMany\((.+?)\);/.exec(message)![1]!));
  await succeed(s, job);

  expect(await copy.distinct('_id._source')).toEqual(['europe']);
  expect(await copy.countDocuments()).toBe(3);
});
