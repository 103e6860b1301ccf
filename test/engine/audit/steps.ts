import type { Document } from 'mongodb';
import { expect } from 'vitest';
import { at, range, saved, type Scenario, seed } from '../../support/steps.js';

/** Just over the size up to which every run compares a stream whole. */
export const LARGE = 12_000;

/** Settings under which every run makes one whole pass over a `LARGE` stream. */
export const EAGER_AUDIT = { every: '1ms', budget: 1 };

/** Orders that are three minutes apart, so that only the newest lies in the lookback. */
export const orders = (count: number, key: (n: number) => unknown = (n) => n): Document[] =>
  range(count).map((n) => ({ _id: key(n), n, status: 'open', updateDate: at(n * 180) }));

export const seedOrders = (s: Scenario, count: number, key?: (n: number) => unknown) =>
  seed(s, orders(count, key));

/** A date after that of every seeded order. */
export const later = (minutes = 0) => at(20_000_000 + minutes * 60);

export async function countRows(s: Scenario, table = 'orders') {
  return (await s.sql(`SELECT toUInt32(count()) AS count FROM ${table} FINAL`))[0].count;
}

/** Compares the table with the collection, without Tidemark's help. */
export async function expectEqual(s: Scenario, filter: Document = {}) {
  const text = (rows: Document[]) => rows.map(({ n, status }) => `${n} ${status}`);
  const rows = new Set(text(await s.sql('SELECT toInt32(n) AS n, status FROM orders FINAL')));
  const documents = new Set(text(await s.orders.find(filter).toArray()));
  const only = (a: Set<string>, b: Set<string>) => [...a].filter((each) => !b.has(each)).slice(0, 5);
  expect({ missing: only(documents, rows), extra: only(rows, documents) }).toEqual({
    missing: [],
    extra: [],
  });
  expect(await countRows(s)).toBe(documents.size);
}

/** Runs a job that must fail after its start, and gives its result. */
export async function fail(s: Scenario, job: string) {
  const { status, json } = await s.run(job);
  expect({ status, errorKind: json.errorKind }).toEqual({ status: 1, errorKind: 'permanent' });
  return json;
}

export async function verifiedThrough(s: Scenario, job: string): Promise<string | null> {
  return (await saved(s, job)).verifiedThrough;
}
