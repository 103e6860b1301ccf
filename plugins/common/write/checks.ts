// Parts of the checks that several writers make before a run.
import { type Problem, type Shape, SyncError, typeAt } from '../../../src/plugin/index.js';

/** The result of a rule that finds at most one problem. */
export function problemIf(condition: unknown, problem: Problem): Problem | undefined {
  return condition ? problem : undefined;
}

/** Whether two of a stream's keys could differ only in what a collation ignores, such as letter case. */
export function mayHaveTextKey(stream: Shape): boolean {
  const { key, keyTypes = [] } = stream;
  if (keyTypes.length > 0) return keyTypes.some((type) => type === 'string' || type === 'object');
  return key.length === 0 || key.some((field) => ['string', 'any'].includes(typeAt(stream, field)));
}

/** The error of `greatestCursor` for a table that has no column from which the cursor `field` can be read. */
export function noCursorColumnError(table: string, field: string, form: string): SyncError {
  return SyncError.refused(
    `\`initial: destination\` needs a column of ${table} that holds the cursor ${field} as ${form}.`,
    'Give `initial` a value instead.',
  );
}
