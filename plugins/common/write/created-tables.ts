// What Tidemark adds to the tables that it creates: a column for other values, and metadata in comments. A comment
// is a prefix and then JSON, and it outlives any state file. Existing tables hold both, so they must not change.
import type { z } from '../../../src/plugin/index.js';

/** The column that holds, as JSON, the values that have no column or do not fit theirs. */
export const EXTRA = '_extra';

const PREFIX = 'tidemark ';

export function formatComment(metadata: object, prefix = PREFIX): string {
  return prefix + JSON.stringify(metadata);
}

/** Returns undefined if the comment lacks the prefix, or if someone has edited it and it no longer fits the schema. */
export function parseComment<T>(comment: string, schema: z.ZodType<T>, prefix = PREFIX): T | undefined {
  try {
    return comment.startsWith(prefix) ? schema.parse(JSON.parse(comment.slice(prefix.length))) : undefined;
  } catch {
    return undefined;
  }
}
