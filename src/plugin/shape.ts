// What is known of a stream's documents before any is read.

/**
 * How each type travels in BSON. A type that BSON lacks travels as exact text, and only the field's type tells it from a string.
 *
 * - `boolean`, `int32`, `int64`, `double`, `string`, `bytes`, `uuid`: as themselves.
 * - `uint64`: Decimal128.
 * - `decimal`: Decimal128 if its `precision` is at most 34, else text.
 * - `timestamp`, an instant: Date if its `scale` is at most 3, else text in UTC with `scale` digits, as in
 *   `2026-01-01T00:00:00.000001Z`.
 * - `date`, `time`: text without a zone, as in `2026-01-01` and `12:00:00.5`.
 * - `json`: JSON text.
 * - `any`: each value has its own type.
 */
export const FIELD_TYPES = [
  'boolean',
  'int32',
  'int64',
  'uint64',
  'double',
  'decimal',
  'string',
  'bytes',
  'uuid',
  'timestamp',
  'date',
  'time',
  'json',
  'any',
] as const;

export type FieldType = (typeof FIELD_TYPES)[number];

export interface Field {
  name: string;
  type: FieldType;
  /** Set if it is never null. */
  required?: boolean;
  /** All of a decimal's digits. Absent if they have no limit. */
  precision?: number;
  /** The digits after the point, of a decimal or of a timestamp's seconds. */
  scale?: number;
}

export interface Shape {
  /** The top-level fields that identify a document. Empty if none does. */
  key: string[];
  /** The BSON type aliases that the key's values have (`number` for all numbers), where the reader can tell. */
  keyTypes?: string[];
  /** Set by a step that changes the key's values or drops it. A step that only renames the key keeps the order of its fields. */
  keyIsDerived?: boolean;
  /** The fields in order, if they are known. Documents hold no others but the key and the cursor. */
  schema?: Field[];
  /** Without a schema, the dotted paths that steps have set or removed. */
  known?: Record<string, FieldType | 'absent'>;
}

/** A field that a node cannot work without. */
export interface Need {
  /** A dotted path. */
  field: string;
  /** The types that it can take. Default: all. */
  types?: readonly FieldType[];
}

/** The type at a dotted path. It is `any` if the shape does not tell. */
export function typeAt({ key, schema, known = {} }: Shape, path: string): FieldType | 'absent' {
  const types = new Map(schema?.map(({ name, type }) => [name, type]) ?? Object.entries(known));
  const own = types.get(path);
  if (own) return own;
  const outer = [...types].findLast(([name]) => path.startsWith(`${name}.`))?.[1];
  if (outer) return outer === 'any' ? 'any' : 'absent';
  return schema && !key.includes(path.split('.', 1)[0]!) ? 'absent' : 'any';
}
