import type { FieldPacket } from 'mysql2';
import type { Field } from '../../../src/plugin/index.js';
import { type PlannedType, integerType, type SqlType } from '../types.js';

/** The protocol's numbers for types. */
const INTEGER_BITS: Record<number, number> = { 1: 8, 2: 16, 9: 24, 3: 32, 8: 64 };
const [FLOAT, DOUBLE, NULL, TIMESTAMP, DATE, TIME, DATETIME, YEAR, BIT] = [4, 5, 6, 7, 10, 11, 12, 13, 16];
const [JSON_TYPE, DECIMAL, VARCHAR, CHAR] = [245, 246, 253, 254];

const [UNSIGNED, ENUM, SET] = [32, 256, 2048];
const BINARY_CHARSET = 63;
/** In `decimals`, for a float without a fixed number of them. */
const FLOATING = 31;
/** The server sorts by only so much of a value, given the `max_sort_length` that the reader sets. */
const LONGEST_SORTED = 1024;

function stringType({ columnType, characterSet, columnLength = 0 }: FieldPacket, flags: number): SqlType {
  const kind = characterSet === BINARY_CHARSET && columnType !== NULL ? 'bytes' : 'text';
  // An enum sorts by position, but compares as text.
  if ((columnType !== VARCHAR && columnType !== CHAR) || flags & (ENUM | SET))
    return { kind, isUnordered: true };
  const length = kind === 'text' ? columnLength / 4 : columnLength;
  return { kind, length, pads: columnType === CHAR, isUnordered: length > LONGEST_SORTED };
}

export function toSqlType(field: FieldPacket): SqlType {
  const { columnType = 0, columnLength = 0, decimals } = field;
  const flags = field.flags as number;
  const isUnsigned = (flags & UNSIGNED) !== 0;
  const bits = INTEGER_BITS[columnType];
  if (bits) return integerType(bits, isUnsigned);
  if (columnType === BIT && columnLength === 1) return { kind: 'boolean', readAs: '? + 0' };
  if (columnType === BIT) return { ...integerType(columnLength, true), readAs: '? + 0' };

  // The length of a decimal counts the point and the sign.
  const precision = columnLength - Number(decimals > 0) - Number(!isUnsigned);
  const fixed = decimals < FLOATING && { scale: decimals };
  const scale = Math.min(decimals, 6);
  const types: Partial<Record<number, SqlType>> = {
    [DECIMAL]: { kind: 'decimal', precision, scale: decimals },
    // A FLOAT is written with six digits, though it holds more.
    [FLOAT]: { kind: 'float', ...fixed, bits: 32, readAs: '? + 0e0' },
    [DOUBLE]: { kind: 'float', ...fixed, bits: 64 },
    [YEAR]: { kind: 'integer', min: '1901', max: '2155', takesZero: true },
    [DATE]: { kind: 'date' },
    [TIME]: { kind: 'time', scale },
    [DATETIME]: { kind: 'datetime', scale },
    [TIMESTAMP]: { kind: 'instant', scale },
    [JSON_TYPE]: { kind: 'json', roundsNumbers: true, isUnordered: true },
  };
  return types[columnType] ?? stringType(field, flags);
}

export function columnFor({ type, precision, scale }: Field, keySize: number | undefined): PlannedType {
  // All of an index has 3072 bytes, and a character takes four.
  const length = keySize && Math.floor(760 / keySize);
  const text: PlannedType = {
    sql: length ? `VARCHAR(${length})` : 'LONGTEXT',
    type: { kind: 'text', length },
  };
  if (type === 'decimal') {
    const size = precision === undefined ? { precision: 65, scale: 30 } : { precision, scale: scale ?? 0 };
    if (size.precision > 65 || size.scale > 30) return text;
    return { sql: `DECIMAL(${size.precision}, ${size.scale})`, type: { kind: 'decimal', ...size } };
  }
  const digits = Math.min(scale ?? 3, 6);
  const columns: Partial<Record<Field['type'], PlannedType>> = {
    boolean: { sql: 'BOOLEAN', type: integerType(8) },
    int32: { sql: 'INT', type: integerType(32) },
    int64: { sql: 'BIGINT', type: integerType(64) },
    uint64: { sql: 'BIGINT UNSIGNED', type: integerType(64, true) },
    double: { sql: 'DOUBLE', type: { kind: 'float', bits: 64 } },
    bytes: { sql: length ? `VARBINARY(${length})` : 'LONGBLOB', type: { kind: 'bytes', length } },
    uuid: { sql: 'CHAR(36)', type: { kind: 'text', length: 36 } },
    timestamp: { sql: `DATETIME(${digits})`, type: { kind: 'datetime', scale: digits } },
    date: { sql: 'DATE', type: { kind: 'date' } },
    time: { sql: 'TIME(6)', type: { kind: 'time', scale: 6 } },
    json: length ? text : { sql: 'JSON', type: { kind: 'json', roundsNumbers: true } },
  };
  return columns[type] ?? text;
}
