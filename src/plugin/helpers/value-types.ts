// The types of decoded BSON values, grouped as a comparison groups them.

/** MongoDB's names for them. A query compares a value only with values of the same type. */
export const VALUE_TYPES = ['number', 'string', 'date', 'objectId', 'bool', 'timestamp', 'binData'] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

const TYPES: Partial<Record<string, ValueType>> = {
  number: 'number',
  bigint: 'number',
  string: 'string',
  boolean: 'bool',
  Int32: 'number',
  Long: 'number',
  Double: 'number',
  Decimal128: 'number',
  ObjectId: 'objectId',
  Timestamp: 'timestamp',
  Binary: 'binData',
};

/** Undefined for null, a document, an array, and the rare types. */
export function valueType(value: unknown): ValueType | undefined {
  if (value instanceof Date) return 'date';
  return TYPES[(value as { _bsontype?: string } | null | undefined)?._bsontype ?? typeof value];
}

/** The values at a dotted path. An array on the way, or at its end, stands for its items. */
export function valuesAt(document: unknown, path: string): unknown[] {
  const inside = (value: unknown, name: string): unknown =>
    typeof value === 'object' && value !== null ? (value as Record<string, unknown>)[name] : undefined;
  return path
    .split('.')
    .reduce((values, name) => values.flatMap((value) => inside(value, name) ?? []), [document]);
}

/** A condition of the job that means nothing unless the field has one of these types in some document. */
export interface Comparison {
  /** A dotted path. */
  field: string;
  /** Empty if the condition suits a field of any type, as a test for null does. */
  types: ValueType[];
}
