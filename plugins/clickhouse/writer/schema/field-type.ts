// The columns that hold a schema's fields exactly.
import type { Field, FieldType } from '../../../../src/plugin/index.js';

const MAX_PRECISION = 76;
const MAX_TIME_SCALE = 9;

const PLAIN: Partial<Record<FieldType, string>> = {
  boolean: 'Bool',
  int32: 'Int32',
  int64: 'Int64',
  uint64: 'UInt64',
  double: 'Float64',
  uuid: 'UUID',
  date: 'Date32',
};

/** Some databases allow a scale that is negative, or above the precision. */
function decimalType({ precision = Infinity, scale = 0 }: Field): string {
  const digits = Math.max(precision - Math.min(scale, 0), scale);
  return digits <= MAX_PRECISION ? `Decimal(${digits}, ${Math.max(scale, 0)})` : 'String';
}

/** What no other type holds whole is kept as its text. */
export function exactType(field: Field, nullable = !field.required): string {
  const { type, scale = 3 } = field;
  if (nullable) return `Nullable(${exactType(field, false)})`;
  if (type === 'decimal') return decimalType(field);
  if (type === 'timestamp' && scale <= MAX_TIME_SCALE) return `DateTime64(${scale}, 'UTC')`;
  return PLAIN[type] ?? 'String';
}
