// The table that a stream is meant for, and what the server's catalog says about it.
import { z } from 'zod';
import type { InspectRequest, StreamInfo } from '../../../src/plugin/index.js';
import { fillStreamName, hasSiblings, SOURCE } from '../../common/write/shared-tables.js';
import {
  type CatalogColumn,
  type CatalogTable,
  type Dialect,
  qualified,
  type TableName,
} from '../dialect.js';
import type { WriterOptions } from './options.js';
import type { SqlClient } from '../client/client.js';
import type { SqlType } from '../types.js';

/** In a table with inferred columns, this column keeps the fields that have no column or do not fit theirs. */
export const EXTRA = '_extra';

/** What Tidemark records in the comment of a table that it creates, where it outlives any state file. */
const metadataSchema = z.object({
  job: z.string(),
  stream: z.string(),
  inferred: z.boolean(),
  id: z.string(),
  /** Set as soon as another stream has written rows without a label. */
  hasOtherWriters: z.literal(true).optional(),
});
const COMMENT_PREFIX = 'tidemark ';

type Metadata = z.output<typeof metadataSchema>;
export type Column = CatalogColumn & { type: SqlType };

export interface Table extends Pick<CatalogTable, 'schema' | 'instance' | 'indexes' | 'hasTransactions'> {
  columns: Column[];
  /** Undefined if Tidemark did not create the table. */
  metadata: Metadata | undefined;
}

/** One stream and the table that it is meant for. */
export interface Target {
  dialect: Dialect;
  options: WriterOptions;
  job: string;
  request: InspectRequest;
  stream: StreamInfo;
  name: TableName;
  /** The table's name as SQL, with its quotes. */
  sql: string;
  /** The table's name in messages. */
  title: string;
  /** Whether the job says that other streams go to this table too. */
  isShared: boolean;
}

export function tableFor(dialect: Dialect, options: WriterOptions, stream: string): TableName {
  // A dot in the stream's name does not name a schema.
  const { schema, name } = dialect.tableName(options.table);
  return { schema: schema && fillStreamName(schema, stream), name: fillStreamName(name, stream) };
}

export function buildTarget(
  { dialect, database }: SqlClient,
  options: WriterOptions,
  job: string,
  request: InspectRequest,
): Target {
  const { stream } = request;
  const name = tableFor(dialect, options, stream.name);
  return {
    ...{ dialect, options, job, request, stream, name },
    sql: qualified(dialect, name),
    title: [database, name.schema, name.name].filter(Boolean).join('.'),
    isShared: options.source !== undefined || hasSiblings(options.table, request),
  };
}

/** The FROM and WHERE clauses for the stream's rows. `source` is their label, or null if they have none. */
export function ownRows({ dialect, sql }: Target, source: string | null): string {
  return `FROM ${sql} WHERE ${source === null ? 'TRUE' : `${dialect.quote(SOURCE)} = ${dialect.literal(source)}`}`;
}

export function wasCreatedFor({ metadata }: Table, { job, request }: Target): boolean {
  return metadata?.job === job && metadata.stream === request.label;
}

export function formatComment(metadata: Metadata): string {
  return COMMENT_PREFIX + JSON.stringify(metadata);
}

function parseComment(comment: string): Metadata | undefined {
  try {
    return comment.startsWith(COMMENT_PREFIX)
      ? metadataSchema.parse(JSON.parse(comment.slice(COMMENT_PREFIX.length)))
      : undefined;
  } catch {
    // Someone has edited the comment, so the table counts as the user's own.
    return undefined;
  }
}

export async function readTable(
  server: SqlClient,
  { dialect, name, sql }: Target,
): Promise<Table | undefined> {
  const found = await dialect.table(server.queryText, name);
  if (!found) return undefined;
  const probe = `SELECT ${found.columns.map((each) => dialect.quote(each.name)).join(', ')} FROM ${sql} LIMIT 0`;
  const types = await server.transaction((send) => send((connection) => connection.types(probe)));
  const columns = found.columns.map((column, index) => {
    const { values } = column;
    return { ...column, type: { ...types[index]!, ...(values && { values }) } };
  });
  const metadata = parseComment(found.comment);
  return { ...found, columns, metadata, instance: found.instance ?? metadata?.id ?? null };
}
