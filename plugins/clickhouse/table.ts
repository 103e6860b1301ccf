import { type ColumnNote, readColumnNote, readTableNote, type TableNote } from './notes.js';
import type { Server } from './server.js';
import { literal, type TableName } from './sql.js';

export interface Column {
  name: string;
  type: string;
  /** DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL, or empty. */
  defaultKind: string;
  defaultExpression: string;
  /** Present on the columns that Tidemark chose. */
  note?: ColumnNote;
  inSortingKey: boolean;
  inPartitionKey: boolean;
}

export interface Table extends TableName {
  uuid: string | null;
  engine: string;
  /** The engine with its arguments and clauses. */
  definition: string;
  sortingKey: string;
  comment: string;
  /** Present on the tables that Tidemark created. */
  note?: TableNote;
  columns: Column[];
  /** The materialized views that its inserts feed. */
  views: string[];
  /** Whether it has no rows, where its metadata tells. */
  hasNoRows: boolean;
  /** For a Distributed table, the one that holds the rows, if this server has it too. */
  local?: Table;
}

export function newColumn(name: string, type: string, note?: ColumnNote): Column {
  return {
    name,
    type,
    note,
    defaultKind: '',
    defaultExpression: '',
    inSortingKey: false,
    inPartitionKey: false,
  };
}

export function columnNamed(table: Table, name: string): Column | undefined {
  return table.columns.find((column) => column.name === name);
}

export function isWritable({ defaultKind }: Column): boolean {
  return defaultKind !== 'MATERIALIZED' && defaultKind !== 'ALIAS';
}

/** The table whose engine and keys decide what becomes of a row. */
export function storageOf(table: Table): Table {
  return table.local ?? table;
}

/** Each replica, and each node's Distributed table, may have an id of its own behind one address. */
export function instanceOf({ engine, uuid }: Table): string | null {
  return /^(Replicated|Distributed)/.test(engine) ? null : uuid;
}

export function deduplicates(table: Table): boolean {
  return storageOf(table).engine.includes('Replacing');
}

/** The materialized views that an insert feeds, here or on a shard. */
export function viewsOf({ views, local }: Table): string[] {
  return [...views, ...(local?.views ?? [])];
}

export function shardsAtRandom({ engine, definition }: Table): boolean {
  return engine === 'Distributed' && /\brand/.test(definition);
}

export async function hasDatabase(server: Server, { database }: TableName): Promise<boolean> {
  return (await server.rows(`SELECT 1 FROM system.databases WHERE name = ${literal(database)}`)).length > 0;
}

export async function readTable(server: Server, { database, name }: TableName): Promise<Table | undefined> {
  const [[table], columns] = await Promise.all([
    server.rows<Omit<Table, 'columns'>>(
      `SELECT database, name, nullIf(uuid, toUUID('00000000-0000-0000-0000-000000000000')) AS uuid, engine,
         engine_full AS definition, sorting_key AS sortingKey, comment,
         arrayMap((d, t) -> concat(d, '.', t), dependencies_database, dependencies_table) AS views,
         toBool(ifNull(total_rows, 0) = 0) AS hasNoRows
       FROM system.tables WHERE database = ${literal(database)} AND name = ${literal(name)}`,
    ),
    server.rows<Column & { comment: string }>(
      `SELECT name, type, default_kind AS defaultKind, default_expression AS defaultExpression, comment,
         toBool(is_in_sorting_key) AS inSortingKey, toBool(is_in_partition_key) AS inPartitionKey
       FROM system.columns WHERE database = ${literal(database)} AND table = ${literal(name)} ORDER BY position`,
    ),
  ]);
  if (!table || columns.length === 0) return undefined;

  const [, localDatabase, localName] =
    /^Distributed\('[^']*', '([^']*)', '([^']*)'/.exec(table.definition) ?? [];
  const isSelf = localDatabase === database && localName === name;
  return {
    ...table,
    note: readTableNote(table.comment),
    columns: columns.map(({ comment, ...column }) => ({ ...column, note: readColumnNote(comment) })),
    local:
      localName && !isSelf
        ? await readTable(server, { database: localDatabase ?? database, name: localName })
        : undefined,
  };
}
