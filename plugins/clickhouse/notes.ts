// What Tidemark writes into COMMENTs. A table describes itself, so that it outlives any state file.
import { z } from 'zod';
import { isShape, type Shape } from './shapes.js';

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
  shape: z.custom<Shape>((value) => typeof value === 'string' && isShape(value)).optional(),
  /** On a key column, the BSON type of the keys whose `_id_type` is empty. */
  keyType: z.string().optional(),
  /** The table's order, partitions or TTL depend on it. */
  required: z.boolean().optional(),
  /** On `_source`, a hash of where the rows of each label come from, and of its filter if it has one. */
  sources: z.record(z.string(), z.string()).optional(),
  filters: z.record(z.string(), z.string().optional()).optional(),
});

export type TableNote = z.output<typeof tableNote>;
export type ColumnNote = z.output<typeof columnNote>;

const PREFIX = 'tidemark ';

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
