// Plugin state. `areas` has a row for each node of a stream, and `area_entries` holds that node's keys and values.
// The owner '' is the engine itself. JSON is stored as text, and bytes as a blob.
import type { Database } from 'better-sqlite3';
import {
  formatNumber,
  labelOf,
  type PluginStateEntry,
  type StateStore,
  type StreamCommit,
  type StreamKey,
  SyncError,
} from '../../src/plugin/index.js';
import { OF_STREAM } from './database.js';

interface Row {
  owner: string;
  key: string;
  value: string | Buffer;
  expires: number | null;
}

const SIZE = 'octet_length(key) + octet_length(value)';

export function readPluginState(
  database: Database,
  key: StreamKey,
  only: Parameters<StateStore['pluginState']>[1],
): PluginStateEntry[] {
  const filter = only ? 'AND owner = @owner AND key IN (SELECT value FROM json_each(@keys))' : '';
  return database
    .prepare<[object], Row>(
      `SELECT owner, key, value, expires FROM areas JOIN area_entries ON area = id
       WHERE ${OF_STREAM} AND (expires IS NULL OR expires > @now) ${filter}`,
    )
    .all({ ...key, now: Date.now(), owner: only?.node, keys: JSON.stringify(only?.keys) })
    .map(({ owner, key: name, value, expires }) => ({
      node: owner,
      key: name,
      ...(typeof value === 'string' ? { json: value } : { bytes: value.toString('base64') }),
      ...(expires !== null && { expires }),
    }));
}

/** Saves one node's entries, and returns the size of its state. The size is stored, because summing it would read every entry. */
function saveEntries(database: Database, key: StreamKey, owner: string, entries: PluginStateEntry[]): number {
  const area = database
    .prepare<[object], { id: number; bytes: number }>(
      `INSERT INTO areas (job, node, stream, owner) VALUES (@job, @node, @stream, @owner)
       ON CONFLICT DO UPDATE SET bytes = bytes RETURNING id, bytes`,
    )
    .get({ ...key, owner })!;
  // The returned function runs the statement, and gives the bytes that it added or removed.
  const prepareSized = (sql: string): ((...values: unknown[]) => number) => {
    const statement = database.prepare<unknown[], number>(`${sql} RETURNING ${SIZE}`).pluck();
    return (...values) => statement.all(area.id, ...values).reduce((sum, size) => sum + size, 0);
  };
  const remove = prepareSized('DELETE FROM area_entries WHERE area = ? AND key = ?');
  const insert = prepareSized('INSERT INTO area_entries VALUES (?, ?, ?, ?)');
  for (const { key: name, json, bytes, expires = null } of entries) {
    const value = bytes === undefined ? json : Buffer.from(bytes, 'base64');
    area.bytes -= remove(name);
    if (value !== undefined) area.bytes += insert(name, value, expires);
  }
  area.bytes -= prepareSized('DELETE FROM area_entries WHERE area = ? AND expires <= ?')(Date.now());
  database.prepare('UPDATE areas SET bytes = @bytes WHERE id = @id').run(area);
  return area.bytes;
}

function deleteOtherOwners(database: Database, key: StreamKey, owners: string[]): void {
  const others = `FROM areas WHERE ${OF_STREAM} AND owner NOT IN (SELECT value FROM json_each(@owners))`;
  for (const sql of [`DELETE FROM area_entries WHERE area IN (SELECT id ${others})`, `DELETE ${others}`])
    database.prepare(sql).run({ ...key, owners: JSON.stringify(owners) });
}

export function savePluginState(
  database: Database,
  { key, clearsPluginState, pluginState }: StreamCommit,
): void {
  const { entries = [], maxBytes = Infinity, owners } = pluginState ?? {};
  if (clearsPluginState) deleteOtherOwners(database, key, []);
  else if (owners) deleteOtherOwners(database, key, ['', ...owners]);
  for (const owner of new Set(entries.map(({ node }) => node))) {
    const own = entries.filter(({ node }) => node === owner);
    const bytes = saveEntries(database, key, owner, own);
    if (owner === '' || bytes <= maxBytes) continue;
    throw new SyncError(
      'permanent',
      `The state of node ${owner} for ${labelOf(key)} would hold ${formatNumber(bytes)} bytes, over the limit of ${formatNumber(maxBytes)}.`,
      { fix: 'The last checkpoint stands. Raise `state.maxAreaBytes`, or let its keys expire with a `ttl`.' },
    );
  }
}
