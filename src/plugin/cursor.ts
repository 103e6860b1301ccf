export const CURSOR_TYPES = ['date', 'timestamp', 'objectId', 'number', 'string'] as const;

/** Values compare only within one type. `number` covers Int32, Int64, Double and Decimal128. */
export type CursorType = (typeof CURSOR_TYPES)[number];

/** A cursor value as canonical Extended JSON, which keeps its BSON type and full precision. */
export type CursorValue =
  | { $date: { $numberLong: string } }
  | { $timestamp: { t: number; i: number } }
  | { $oid: string }
  | { $numberInt: string }
  | { $numberLong: string }
  | { $numberDouble: string }
  | { $numberDecimal: string }
  | string;

/** The documents with `from <= field < before`. An absent end is open. */
export interface Window {
  field: string;
  from?: CursorValue;
  before?: CursorValue;
}

/** A JavaScript value that sorts under `<` as the cursor value sorts in the source. */
export type Rank = number | bigint | string;

export function cursorType(value: CursorValue): CursorType {
  if (typeof value === 'string') return 'string';
  if ('$date' in value) return 'date';
  if ('$timestamp' in value) return 'timestamp';
  return '$oid' in value ? 'objectId' : 'number';
}

export function rank(value: CursorValue): Rank {
  // Databases order text by its UTF-8 bytes, and JavaScript by UTF-16 units.
  if (typeof value === 'string') return Buffer.from(value).toString('latin1');
  if ('$date' in value) return Number(value.$date.$numberLong);
  if ('$timestamp' in value) return (BigInt(value.$timestamp.t) << 32n) + BigInt(value.$timestamp.i);
  if ('$oid' in value) return value.$oid;
  const text = Object.values(value)[0]!;
  return /^-?\d+$/.test(text) && !('$numberDouble' in value) ? BigInt(text) : Number(text);
}

export function isBefore(a: CursorValue, b: CursorValue): boolean {
  return rank(a) < rank(b);
}

/** The greatest of the values that are present. Of equal values, it returns the first. */
export function highestOf(...values: (CursorValue | null | undefined)[]): CursorValue | undefined {
  let highest: CursorValue | undefined;
  for (const value of values) {
    if (value != null && (highest === undefined || isBefore(highest, value))) highest = value;
  }
  return highest;
}

export function dateCursor(milliseconds: number): CursorValue {
  return { $date: { $numberLong: String(milliseconds) } };
}

/** The time of a date cursor, in epoch milliseconds. */
export function timeOf(date: CursorValue): number {
  return Number(rank(date));
}
