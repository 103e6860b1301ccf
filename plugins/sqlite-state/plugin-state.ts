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

export function* readPluginState(
  database: Database,
  key: StreamKey,
  now: number,
  only?: Parameters<StateStore['pluginState']>[1],
): Generator<PluginStateEntry, void> {
  const filter = only ? 'AND owner = @owner AND key IN (SELECT value FROM json_each(@keys))' : '';
  const rows = database
    .prepare<[object], Row>(
      `SELECT owner, key, value, expires FROM areas JOIN area_entries ON area = id
       WHERE ${OF_STREAM} AND (expires IS NULL OR expires > @now) ${filter}`,
    )
    .iterate({ ...key, now, owner: only?.node, keys: JSON.stringify(only?.keys) });
  for (const { owner, key: name, value, expires } of rows) {
    yield {
      node: owner,
      key: name,
      ...(typeof value === 'string' ? { json: value } : { bytes: value.toString('base64') }),
      ...(expires !== null && { expires }),
    };
  }
}

/** Saves one node's entries. */
interface AreaWriter {
  save(entry: PluginStateEntry): void;
  /** Returns the size of the node's state. The size is stored, because summing it would read every entry. */
  finish(): number;
}

function openArea(database: Database, key: StreamKey, owner: string): AreaWriter {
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
  return {
    save({ key: name, json, bytes, expires = null }) {
      const value = bytes === undefined ? json : Buffer.from(bytes, 'base64');
      area.bytes -= remove(name);
      if (value !== undefined) area.bytes += insert(name, value, expires);
    },
    finish() {
      area.bytes -= prepareSized('DELETE FROM area_entries WHERE area = ? AND expires <= ?')(Date.now());
      database.prepare('UPDATE areas SET bytes = @bytes WHERE id = @id').run(area);
      return area.bytes;
    },
  };
}

function deleteOtherOwners(database: Database, key: StreamKey, owners: string[]): void {
  const others = `FROM areas WHERE ${OF_STREAM} AND owner NOT IN (SELECT value FROM json_each(@owners))`;
  for (const sql of [`DELETE FROM area_entries WHERE area IN (SELECT id ${others})`, `DELETE ${others}`])
    database.prepare(sql).run({ ...key, owners: JSON.stringify(owners) });
}

export function savePluginState(
  database: Database,
  { key, clearsPluginState, pluginState }: Pick<StreamCommit, 'key' | 'clearsPluginState' | 'pluginState'>,
): void {
  const { entries = [], maxBytes = Infinity, owners } = pluginState ?? {};
  if (clearsPluginState) deleteOtherOwners(database, key, []);
  else if (owners) deleteOtherOwners(database, key, ['', ...owners]);
  const areas = new Map<string, AreaWriter>();
  for (const entry of entries) {
    if (!areas.has(entry.node)) areas.set(entry.node, openArea(database, key, entry.node));
    areas.get(entry.node)!.save(entry);
  }
  for (const [owner, area] of areas) {
    const bytes = area.finish();
    if (owner === '' || bytes <= maxBytes) continue;
    throw new SyncError(
      'permanent',
      `The state of node ${owner} for ${labelOf(key)} would hold ${formatNumber(bytes)} bytes, over the limit of ${formatNumber(maxBytes)}.`,
      { fix: 'The last checkpoint stands. Raise `state.maxAreaBytes`, or let its keys expire with a `ttl`.' },
    );
  }
}
