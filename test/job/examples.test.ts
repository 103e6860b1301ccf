import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/paths.js';
import { fill } from '../../scripts/sample/collection.js';
import { orderAt } from '../../scripts/sample/orders.js';
import { scenario } from '../support/index.js';

/** The tables and views that each example makes, with their rows. */
const EXPECTED: Record<string, Record<string, number>> = {
  'orders.yaml': { orders: 20 },
  'any-collection.yaml': { customers: 3 },
  'change-stream.yaml': { orders_live: 20 },
  'datax-orders.json': { order_cities: 20 },
  'tuned-table.yaml': { order_facts: 20, order_facts_current: 20 },
  'two-regions.yaml': { all_customers: 6 },
  'whole-database.yaml': { shop_countries: 1, shop_customers: 3, shop_events: 2, shop_orders: 20 },
};

test.each(readdirSync(join(ROOT, 'jobs')))('jobs/%s runs', async (file) => {
  const { db, orders, database, env, folder, run, sql } = await scenario(
    file === 'change-stream.yaml' ? { mongodb: { replicas: 1 } } : {},
  );
  Object.assign(env, { MONGODB_DATABASE: database, CLICKHOUSE_DATABASE: database });
  Object.assign(env, {
    ...{
      EU_MONGODB_URL: env.MONGODB_URL,
      US_MONGODB_URL: env.MONGODB_URL,
      EU_DATABASE: database,
      US_DATABASE: database,
    },
    ARCHIVE: folder,
    MONGODB_ADDRESS: env.MONGODB_URL,
    CLICKHOUSE_ADDRESS: new URL(env.CLICKHOUSE_URL!).host,
  });
  await fill(orders, orderAt, 20);
  await fill(
    db.collection('customers'),
    (n) => ({ name: `c${n}`, email: `c${n}@example.org`, updateDate: new Date(n) }),
    3,
  );
  for (const name of ['countries', 'events_app', 'events_web', 'tmp_import'])
    await db
      .collection<{ _id: number; createDate: Date }>(name)
      .insertOne({ _id: 1, createDate: new Date(0) });

  const { json } = await run(join(ROOT, 'jobs', file), '--state', 'sync.db');

  expect(json).toMatchObject({ status: 'succeeded', rejected: 0, error: null });
  const rows: Record<string, unknown> = {};
  for (const { name } of await sql("SHOW TABLES WHERE NOT startsWith(name, '_tidemark')"))
    rows[String(name)] = (await sql(`SELECT count() AS n FROM ${name} SETTINGS final = 1`))[0]!.n;
  expect(rows).toEqual(EXPECTED[file]);
});
