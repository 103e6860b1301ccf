// Data and steps that the tests of erasing share.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Document } from 'mongodb';
import { expect } from 'vitest';
import { at, type Scenario, seed, succeed } from '../../support/steps.js';

/**
 * The options of a writer whose files can be searched for an address: a declared column gets no codec of its own. Its
 * parts are never merged, like the biggest parts of a real table.
 */
export const searchable = ({ overrides, settings, ...more }: Document = {}) => ({
  overrides: { email: 'String', ...overrides },
  settings: { default_compression_codec: 'NONE', max_bytes_to_merge_at_max_space_in_pool: 1, ...settings },
  ...more,
});

/** A history is always compressed. That leaves a text as it is if it has nothing in common with the others. */
export const address = (name: string | number) => createHash('md5').update(String(name)).digest('base64url');

export const addresses = (...names: (string | number)[]) => names.map(address).sort();

/** Documents that are an hour apart. The address of each is that of its position, counted from 1. */
export const people = (keys: unknown[], more: (index: number) => Document = () => ({})): Document[] =>
  keys.map((_id, index) => ({
    _id,
    email: address(index + 1),
    updateDate: at((index + 1) * 3600),
    ...more(index),
  }));

/** Copies the documents with a job that has these settings, and returns the job. */
export async function copied(s: Scenario, documents: Document[], { writer, ...settings }: Document = {}) {
  await seed(s, documents);
  const job = s.job({ ...settings, writer: searchable(writer) });
  await succeed(s, job);
  // Otherwise a later search of the disk would prove nothing.
  if (!writer?.database) expect(await placesOf(s, documents[0]!.email)).not.toEqual([]);
  return job;
}

export const remove = (s: Scenario, ...keys: unknown[]) =>
  s.orders.deleteMany({ _id: { $in: keys as never[] } });

let updates = 0;
export const update = (s: Scenario, key: unknown, fields: Document) =>
  s.orders.updateOne(
    { _id: key as never },
    { $set: { ...fields, updateDate: at(1_000_000 + 3600 * ++updates) } },
  );

export const erase = (s: Scenario, job: string, ...args: string[]) =>
  s.cli(['erase', job, '--json', ...args]);

/** Erases, which must succeed, and gives the result. */
export async function erased(s: Scenario, job: string, ...args: string[]) {
  const { status, json } = await erase(s, job, ...args);
  expect({ status, error: json.error }).toEqual({ status: 0, error: null });
  return json;
}

/** Tries to erase, which must be refused, and gives the message. */
export async function refused(s: Scenario, job: string, ...args: string[]): Promise<string> {
  const { status, json } = await erase(s, job, ...args);
  expect(status, json.error).toBe(2);
  return json.error;
}

function hasText(folder: string, text: string): boolean {
  try {
    return readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .some(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(text));
  } catch (error) {
    // The server has removed a part meanwhile.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return hasText(folder, text);
    throw error;
  }
}

/** The tables of the test's database whose files have this text, and `state` if the state's files do. */
async function placesOf(s: Scenario, text: string): Promise<string[]> {
  const tables = await s.sql(
    'SELECT name, arrayJoin(data_paths) AS folder FROM system.tables WHERE database = currentDatabase() ORDER BY name',
  );
  const places = [...tables, { name: 'state', folder: join(s.folder, 'state') }];
  return places.filter(({ folder }) => hasText(folder, text)).map(({ name }) => name);
}

export async function mutationsOf(s: Scenario, table = '_tidemark_orders'): Promise<number> {
  const [{ count }] = await s.sql(
    `SELECT toUInt32(uniqExact(mutation_id)) AS count FROM system.mutations WHERE database = currentDatabase() AND table = '${table}'`,
  );
  return count;
}

export const emails = async (s: Scenario, table = 'orders') =>
  (await s.sql(`SELECT email FROM ${table}`)).map(({ email }) => email).sort();

/** A run and `verify` must find nothing to do or to warn of. */
export async function expectCalm(s: Scenario, job: string) {
  const { warnings, audit } = await succeed(s, job);
  expect({ warnings, repaired: audit.repaired, deleted: audit.deleted }).toEqual({
    warnings: [],
    repaired: 0,
    deleted: 0,
  });
  expect((await s.cli(['verify', job, '--json'])).json).toMatchObject({ matches: true });
}

/** Moves the versions of all stored rows back, as if they had been written that many days earlier. */
export async function makeOlder(s: Scenario, days: number, table = '_tidemark_orders') {
  const deletedAt = table.endsWith('_history')
    ? `, _tidemark_deleted_at - ${days} * 86400000 AS _tidemark_deleted_at`
    : '';
  const older = `SELECT * REPLACE (toUInt64(_version - ${days} * 86400000000000) AS _version${deletedAt}) FROM ${table}`;
  await s.sql(`CREATE TABLE older ENGINE = Memory AS ${older}`);
  await s.sql(`TRUNCATE ${table}`);
  await s.sql(`INSERT INTO ${table} SELECT * FROM older SETTINGS optimize_on_insert = 0`);
  await s.sql('DROP TABLE older');
}

/** The places that have the address of any of these people. */
export async function placesOfAny(s: Scenario, ...names: (string | number)[]): Promise<string[]> {
  const places = new Set<string>();
  for (const name of names) for (const place of await placesOf(s, address(name))) places.add(place);
  return [...places].sort();
}
