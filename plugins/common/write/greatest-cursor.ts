// Finds the greatest cursor value that a table holds, for `initial: destination`.
import { type CursorValue, SyncError } from '../../../src/plugin/index.js';
import { ConversionError } from '../convert/loss.js';

/** How to compare a column with a cursor value of the source. */
export interface CursorComparison {
  /** The SQL for the column's value and for the cursor value, in forms that compare as in the source. */
  value: string;
  limit: string;
  /** Turns the server's text back into a cursor value. State saves the result, so its type must not change. */
  parse(text: string): CursorValue | undefined;
}

/**
 * `compare` returns undefined if no column of `table` holds the cursor `field` in a comparable `form`.
 * `fetchText` returns the greatest `value` among the stream's rows that meet the condition `bound`.
 */
export async function fetchGreatestUpTo(
  compare: () => CursorComparison | undefined,
  { table, field, form }: { table: string; field: string; form: string },
  fetchText: (value: string, bound: string) => Promise<string | null | undefined>,
): Promise<CursorValue | undefined> {
  try {
    const comparison = compare();
    if (comparison) {
      const text = await fetchText(comparison.value, `${comparison.value} <= ${comparison.limit}`);
      return text == null ? undefined : comparison.parse(text);
    }
  } catch (error) {
    if (!(error instanceof ConversionError)) throw error;
  }
  throw SyncError.refused(
    `\`initial: destination\` needs a column of ${table} that holds the cursor ${field} as ${form}.`,
    'Give `initial` a value instead.',
  );
}
