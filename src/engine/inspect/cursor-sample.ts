import type { Batch } from '../../plugin/batch.js';
import { type CursorValue, rank } from '../../plugin/cursor.js';
import { valuesAt, valueType } from '../../plugin/helpers/value-types.js';
import type { Reader } from '../../plugin/reader.js';

/** A document that cannot be decoded has none. The run deals with it when it reads it. */
function cursorValues(batch: Batch, row: number, field: string): unknown[] {
  try {
    return valuesAt(batch.row(row), field);
  } catch {
    return [];
  }
}

/** Values of a number or text cursor from all over the stream, with the survey's `bound`. */
export async function sampleCursor(
  reader: Reader,
  stream: string,
  { field, type, bound }: { field: string; type: string | undefined; bound: CursorValue | undefined },
): Promise<(number | string)[]> {
  const found: unknown[] = [];
  // A sample by the cursor may hold only the greatest values, which may all be in the future.
  for (const cursor of [field, undefined]) {
    const batch = await reader.sample?.(stream, cursor);
    for (let row = 0; batch && row < batch.length; row++) found.push(...cursorValues(batch, row, field));
  }
  const values = found
    .filter((value) => valueType(value) === type)
    .map((value) => (typeof value === 'string' ? value : Number(String(value))));
  return bound === undefined ? values : [...values, typeof bound === 'string' ? bound : Number(rank(bound))];
}
