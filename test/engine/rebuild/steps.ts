import { expect } from 'vitest';
import { faults } from '../../support/index.js';
import { at, range, type Scenario, seed, succeed } from '../../support/steps.js';
import type { PartialJob } from '../../support/job-file.js';

export const orders = (keys: number[], status?: string) =>
  keys.map((_id) => ({
    _id,
    status: status ?? ['open', 'paid'][_id % 2],
    total: _id + 0.5,
    customer: { city: `city ${_id}` },
    updateDate: at(_id * 3600),
  }));

/** The same job with another order, which only a new table can have. */
export const reordered = (job: PartialJob = {}) => ({
  ...job,
  writer: { ...job.writer, orderBy: ['status'] },
});

/** Loads ten orders, and then gives the job another order. */
export async function loadAndReorder(s: Scenario, job: PartialJob = {}) {
  await seed(s, orders(range(10)));
  await succeed(s, s.job(job));
  return s.job(reordered(job));
}

export const tryRebuild = (s: Scenario, job: string, ...args: string[]) =>
  s.cli(['rebuild', job, '--json', ...args]);

/** Runs a rebuild that must succeed, and gives its result. */
export async function rebuild(s: Scenario, job: string, ...args: string[]) {
  const { status, json } = await tryRebuild(s, job, ...args);
  expect({ status, error: json.error }).toEqual({ status: 0, error: null });
  return json;
}

/** Runs a rebuild that must be refused and create nothing, and gives the message. */
export async function refusedRebuild(s: Scenario, job: string, ...args: string[]): Promise<string> {
  const before = await tables(s);
  const { status, json } = await tryRebuild(s, job, ...args);
  expect(status, json.error).toBe(2);
  expect(await tables(s)).toEqual(before);
  return json.error;
}

export async function tables(s: Scenario) {
  const rows = await s.sql(
    "SELECT name FROM system.tables WHERE database = currentDatabase() AND name != '_tidemark' ORDER BY name",
  );
  return rows.map(({ name }) => name);
}

/** The row in `system.tables` of the table that holds the rows of `name` now. */
export async function tableInUse(s: Scenario, name = 'orders') {
  const read = async (table: string) =>
    (await s.sql(`SELECT * FROM system.tables WHERE database = currentDatabase() AND name = '${table}'`))[0]!;
  const found = await read(name);
  const table = found.engine === 'View' ? await read(/"storage":"(\w+)"/.exec(found.comment)![1]!) : found;
  // Some servers put a key of one column in brackets.
  return { ...table, sorting_key: table.sorting_key.replace(/^\((.*)\)$/, '$1') };
}

export async function expectMatch(s: Scenario, job: string, ...args: string[]) {
  const { status, json } = await s.cli(['verify', job, '--json', ...args]);
  expect({ status, error: json.error, pending: json.pending }).toEqual({
    status: 0,
    error: null,
    pending: 0,
  });
}

/** Starts a rebuild, and holds it at its first insert into the new table. */
export async function startHeld(
  s: Scenario,
  proxy: Awaited<ReturnType<Scenario['proxyClickHouse']>>,
  job: string,
  ...args: string[]
) {
  const held = faults.hold();
  const stall = proxy.onInsert(1, held);
  const child = s.start(['rebuild', job, '--json', ...args]);
  expect(await Promise.race([stall.reached().then(() => undefined), child.done])).toBeUndefined();
  return { ...child, release: held.release };
}
