import { z } from 'zod';
import type { InspectRequest, StreamInfo } from '../../../src/plugin/index.js';
import {
  type CatalogColumn,
  type CatalogTable,
  type Dialect,
  qualified,
  type TableName,
} from '../dialect.js';
import type { WriterOptions } from '../options.js';
import type { SqlClient } from '../client/client.js';
import type { SqlType } from '../types.js';

/** Tells apart the rows of streams that share a table. */
export const SOURCE = '_source';
/** In an inferred table, the fields that have no column or did not fit theirs. */
export const EXTRA = '_extra';

/** What a created table's comment holds, so that it outlives any state file. */
const note = z.object({
  job: z.string(),
  stream: z.string(),
  inferred: z.boolean(),
  id: z.string(),
  /** Present once another stream has written rows that have no label. */
  hasOtherWriters: z.literal(true).optional(),
});
const NOTE_PREFIX = 'tidemark ';

export type Note = z.output<typeof note>;
export type Column = CatalogColumn & { type: SqlType };

export interface Table extends Pick<CatalogTable, 'schema' | 'instance' | 'indexes' | 'hasTransactions'> {
  columns: Column[];
  /** Absent if Tidemark did not create it. */
  note: Note | undefined;
}

/** One stream and the table that it is meant for. */
export interface Target {
  dialect: Dialect;
  options: WriterOptions;
  job: string;
  request: InspectRequest;
  stream: StreamInfo;
  name: TableName;
  /** The name in SQL, and in messages. */
  sql: string;
  title: string;
  /** Whether the job says that other streams go to this table too. */
  isShared: boolean;
}

export function tableFor(dialect: Dialect, options: WriterOptions, stream: string): TableName {
  // A dot in the stream's name does not name a schema.
  const { schema, name } = dialect.tableName(options.table);
  const fill = (part: string): string => part.replaceAll('{stream}', () => stream);
  return { schema: schema && fill(schema), name: fill(name) };
}

export function targetOf(
  { dialect, database }: SqlClient,
  options: WriterOptions,
  job: string,
  request: InspectRequest,
): Target {
  const { stream, manyReaders, manyStreams } = request;
  const name = tableFor(dialect, options, stream.name);
  return {
    ...{ dialect, options, job, request, stream, name },
    sql: qualified(dialect, name),
    title: [database, name.schema, name.name].filter(Boolean).join('.'),
    isShared:
      options.source !== undefined || manyReaders || (manyStreams && !options.table.includes('{stream}')),
  };
}

/** The FROM and WHERE of the stream's rows. `source` is their label, if they have one. */
export function ownRows({ dialect, sql }: Target, source: string | null): string {
  return `FROM ${sql} WHERE ${source === null ? 'TRUE' : `${dialect.quote(SOURCE)} = ${dialect.literal(source)}`}`;
}

export function wasCreatedFor(table: Table, { job, request }: Target): boolean {
  return table.note?.job === job && table.note.stream === request.label;
}

export function noteText(value: Note): string {
  return NOTE_PREFIX + JSON.stringify(value);
}

function noteIn(comment: string): Note | undefined {
  try {
    return comment.startsWith(NOTE_PREFIX)
      ? note.parse(JSON.parse(comment.slice(NOTE_PREFIX.length)))
      : undefined;
  } catch {
    // Someone has edited it, which makes the table theirs.
    return undefined;
  }
}

export async function readTable(
  server: SqlClient,
  { dialect, name, sql }: Target,
): Promise<Table | undefined> {
  const found = await dialect.table(server.ask, name);
  if (!found) return undefined;
  const probe = `SELECT ${found.columns.map((each) => dialect.quote(each.name)).join(', ')} FROM ${sql} LIMIT 0`;
  const types = await server.transaction((send) => send((connection) => connection.types(probe)));
  const columns = found.columns.map((column, index) => {
    const { values } = column;
    return { ...column, type: { ...types[index]!, ...(values && { values }) } };
  });
  const own = noteIn(found.comment);
  return { ...found, columns, note: own, instance: found.instance ?? own?.id ?? null };
}
