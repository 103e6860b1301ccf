// Infers the types of fields that no schema describes, from their values.
import { Binary, Decimal128, Double, ObjectId } from 'bson';
import type { Field, FieldType } from '../../../src/plugin/index.js';
import { isNumber, isUuid } from '../../common/bson/value-text.js';
import type { SqlType } from '../types.js';

/** Each of these types can hold most values of the types before it. */
const NUMBERS: FieldType[] = ['int64', 'double', 'decimal'];

function typeOfValue(value: unknown): FieldType {
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'string' || value instanceof ObjectId) return 'string';
  if (value instanceof Date) return 'timestamp';
  if (value instanceof Binary) return isUuid(value) ? 'uuid' : value.sub_type === 0 ? 'bytes' : 'json';
  if (value instanceof Decimal128) return 'decimal';
  if (value instanceof Double) return 'double';
  return isNumber(value) ? 'int64' : 'json';
}

/** Mixed values become JSON, which keeps their types. A key becomes text instead, since JSON cannot be one. */
export function inferField(values: unknown[], isKey: boolean): Omit<Field, 'name'> {
  const types = [...new Set(values.filter((value) => value != null).map(typeOfValue))];
  const isNumeric = types.every((type) => NUMBERS.includes(type));
  const type = isNumeric ? NUMBERS.findLast((each) => types.includes(each)) : types.length === 1 && types[0];
  if (!type || type === 'json') return { type: isKey ? 'string' : 'json' };
  return type === 'timestamp' ? { type, scale: 3 } : { type };
}

const KINDS: Partial<Record<FieldType, SqlType['kind'][]>> = {
  boolean: ['boolean', 'integer'],
  int64: ['integer', 'float', 'decimal'],
  double: ['integer', 'float', 'decimal'],
  decimal: ['integer', 'float', 'decimal'],
  string: ['text'],
  uuid: ['uuid', 'text'],
  bytes: ['bytes'],
  timestamp: ['datetime', 'instant'],
};

/** Whether such a column is inferred for such a value. It may take other values too, but loses their type. */
export function suitsInferredType(value: unknown, { kind }: SqlType): boolean {
  return value === null || kind === 'json' || (KINDS[typeOfValue(value)]?.includes(kind) ?? false);
}
