// What Tidemark writes into COMMENTs. A table describes itself, so that it outlives any state file.
import { z } from 'zod';
import { isShape, type InferredType } from './inferred-types.js';
import { displayName } from './quote.js';
import type { Column, Table } from './catalog.js';

const tableNote = z.object({
  job: z.string(),
  inferred: z.boolean(),
  /** The stream whose rows have an empty `_source`, or no such column, with hashes of its source and its filter. */
  owner: z.object({ stream: z.string(), source: z.string(), filter: z.string().optional() }).optional(),
  /** Set if the job gave it a TTL, as opposed to someone who added one later. */
  hasTtl: z.boolean().optional(),
});

const columnNote = z.object({
  /** Absent when it is the column's name. */
  from: z.array(z.string()).min(1).optional(),
  shape: z.custom<InferredType>((value) => typeof value === 'string' && isShape(value)).optional(),
  /** On a key column, the BSON type of the keys whose `_id_type` is empty. */
  keyType: z.string().optional(),
  /** The table's order, partitions or TTL depend on it. */
  required: z.boolean().optional(),
  /** On `_source`, a hash of where the rows of each label come from, and of its filter if it has one. */
  sources: z.record(z.string(), z.string()).optional(),
  filters: z.record(z.string(), z.string().optional()).optional(),
  /** On `_source`, the `job/stream` that writes each label. Absent for labels that only an earlier release wrote. */
  streams: z.record(z.string(), z.string()).optional(),
});

/** At the end of one column's comment, in a table of the user's own. */
const writersNote = z.object({
  /** A copy of the table has the comment too, so this names the original. */
  table: z.string(),
  /** A hash of the source of each label. */
  sources: z.record(z.string(), z.string()),
  /** Whose rows have each value of `_source`. The empty value stands for rows from before there was such a column. */
  rows: z
    .record(z.string(), z.object({ stream: z.string(), source: z.string(), filter: z.string().optional() }))
    .default({}),
});

export type TableNote = z.output<typeof tableNote>;
export type ColumnNote = z.output<typeof columnNote>;
export type WritersNote = z.output<typeof writersNote>;

const PREFIX = 'tidemark ';
export const WRITERS_PREFIX = 'tidemark-writers ';

export function writeNote(note: TableNote | ColumnNote | { viewOf: string }): string {
  return PREFIX + JSON.stringify(note);
}

function readNote<Note>(comment: string, schema: z.ZodType<Note>): Note | undefined {
  try {
    return comment.startsWith(PREFIX) ? schema.parse(JSON.parse(comment.slice(PREFIX.length))) : undefined;
  } catch {
    // Someone has edited it, which makes the table or column theirs.
    return undefined;
  }
}

export const readTableNote = (comment: string): TableNote | undefined => readNote(comment, tableNote);
export const readColumnNote = (comment: string): ColumnNote | undefined => readNote(comment, columnNote);

export const hasWritersNote = ({ comment = '' }: Column): boolean => comment.includes(WRITERS_PREFIX);

export function readWritersNote(table: Table): WritersNote {
  const none = { table: displayName(table), sources: {}, rows: {} };
  const [, text] = table.columns.find(hasWritersNote)?.comment?.split(WRITERS_PREFIX) ?? [];
  if (text === undefined) return none;
  try {
    const note = writersNote.parse(JSON.parse(text));
    return note.table === none.table ? note : none;
  } catch {
    // Someone has edited it. The next run writes it again.
    return none;
  }
}
