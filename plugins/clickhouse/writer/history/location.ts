// Where a table's history is stored, and what its rows mean.
//
// People query the view `TABLE_history`. Behind it is `_tidemark_TABLE_history`, a ReplacingMergeTree(_version) with one
// partition, which is sorted by the document's key and `_tidemark_slot`. It has these columns:
//
// - The stored columns of the table, with the same names, types and comments. They include the key, and `_extra`,
//   `_id_type`, `_source` and `_source_key` where the table has those. So `rowIdentity` and `ownRowsCondition` work on it.
//   A column that a rebuild has removed stays, since earlier states have values in it.
// - `_valid_from`, and `_valid_to`, which is NULL while the state lasts.
// - `_tidemark_slot`. Each document has one row in the `LAST_SLOT`. It mirrors the document's row in the table, has the
//   same `_version`, and is replaced by every write. When a state ends, the same insert stores a copy of it, whose slot is
//   its `_valid_from` and whose `_version` stays. Nothing changes that copy again.
// - `_deleted`. It is 1 in the last slot of a deleted document. That row is no state, and holds only the key and the time.
//   A write whose version is below that of the last slot stores nothing. So this row must stay when a document is
//   erased, and then keeps late inserts out.
// - The columns by which a write tells whether the document has changed. One is a hash of the stored values.
//
// Until parts are merged, the last slot also has replaced rows with the values of earlier states. To remove the earlier
// states from the disk, remove the rows that meet `IS_CLOSED`, and those of the last slot below its greatest `_version`.
import { z } from 'zod';
import { parseComment } from '../../../common/write/created-tables.js';
import { readTable, type Table } from '../../sql/catalog.js';
import type { TableName } from '../../sql/quote.js';
import { firstStorageName } from '../../sql/storage.js';
import type { Target } from '../target.js';

export const VALID_FROM = '_valid_from';
export const VALID_TO = '_valid_to';
export const SLOT = '_tidemark_slot';

/** A slot is a time in epoch milliseconds. This is the greatest Int64. */
export const LAST_SLOT = '9223372036854775807';

/** The SQL condition for the states that have ended. */
export const IS_CLOSED = `${SLOT} != ${LAST_SLOT}`;

const historyMetadata = z.object({
  /** The name by which people query the table, without its database. */
  historyOf: z.string(),
  /** On the storage table, the job that has set its TTL, and that TTL in seconds. */
  job: z.string().optional(),
  ttl: z.number().optional(),
});

export type HistoryMetadata = z.output<typeof historyMetadata>;

export function parseHistoryMetadata(comment: string): HistoryMetadata | undefined {
  return parseComment(comment, historyMetadata);
}

/** `name` is the name by which people query the table. */
export function historyNames(name: TableName): { view: TableName; storage: TableName } {
  const view = { database: name.database, name: `${name.name}_history` };
  return { view, storage: firstStorageName(view) };
}

/** Whether a table or a view was made for the history of the table with this name. */
export function isHistoryOf({ comment }: Pick<Table, 'comment'>, { name }: TableName): boolean {
  return parseHistoryMetadata(comment)?.historyOf === name;
}

/** Finds the table that stores the history, also if the job no longer says `history`. */
export async function findHistoryTable({
  server,
  name,
}: Pick<Target, 'server' | 'name'>): Promise<Table | undefined> {
  const table = await readTable(server, historyNames(name).storage);
  return table && isHistoryOf(table, name) ? table : undefined;
}
