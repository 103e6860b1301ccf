import type { FieldPacket } from 'mysql2';
import type { Field } from '../../../src/plugin/index.js';
import { integerType, type SqlType } from '../types.js';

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
  const scale = Math.min(decimals, 6);
  const bits = INTEGER_BITS[columnType];
  if (bits) return integerType(bits, isUnsigned);
  switch (columnType) {
    case DECIMAL:
      // The length counts the point and the sign.
      return {
        kind: 'decimal',
        precision: columnLength - Number(decimals > 0) - Number(!isUnsigned),
        scale: decimals,
      };
    case FLOAT:
    case DOUBLE: {
      const fixed = decimals < FLOATING && { scale: decimals };
      // A FLOAT is written with six digits, though it holds more.
      return {
        kind: 'float',
        ...fixed,
        ...(columnType === FLOAT ? { bits: 32, readAs: '? + 0e0' } : { bits: 64 }),
      };
    }
    case BIT:
      return {
        ...(columnLength === 1 ? { kind: 'boolean' } : integerType(columnLength, true)),
        readAs: '? + 0',
      };
    case YEAR:
      return { kind: 'integer', min: '1901', max: '2155', takesZero: true };
    case DATE:
      return { kind: 'date' };
    case TIME:
      return { kind: 'time', scale };
    case DATETIME:
      return { kind: 'datetime', scale };
    case TIMESTAMP:
      return { kind: 'instant', scale };
    case JSON_TYPE:
      return { kind: 'json', roundsNumbers: true, isUnordered: true };
    default:
      return stringType(field, flags);
  }
}

export function columnFor(
  { type, precision, scale }: Field,
  keySize: number | undefined,
): { sql: string; type: SqlType } {
  // All of an index has 3072 bytes, and a character takes four.
  const length = keySize && Math.floor(760 / keySize);
  const text = { sql: length ? `VARCHAR(${length})` : 'LONGTEXT', type: { kind: 'text', length } } as const;
  switch (type) {
    case 'boolean':
      return { sql: 'BOOLEAN', type: integerType(8) };
    case 'int32':
      return { sql: 'INT', type: integerType(32) };
    case 'int64':
      return { sql: 'BIGINT', type: integerType(64) };
    case 'uint64':
      return { sql: 'BIGINT UNSIGNED', type: integerType(64, true) };
    case 'double':
      return { sql: 'DOUBLE', type: { kind: 'float', bits: 64 } };
    case 'decimal': {
      const size = precision === undefined ? { precision: 65, scale: 30 } : { precision, scale: scale ?? 0 };
      if (size.precision > 65 || size.scale > 30) return text;
      return { sql: `DECIMAL(${size.precision}, ${size.scale})`, type: { kind: 'decimal', ...size } };
    }
    case 'bytes':
      return { sql: length ? `VARBINARY(${length})` : 'LONGBLOB', type: { kind: 'bytes', length } };
    case 'uuid':
      return { sql: 'CHAR(36)', type: { kind: 'text', length: 36 } };
    case 'timestamp': {
      const digits = Math.min(scale ?? 3, 6);
      return { sql: `DATETIME(${digits})`, type: { kind: 'datetime', scale: digits } };
    }
    case 'date':
      return { sql: 'DATE', type: { kind: 'date' } };
    case 'time':
      return { sql: 'TIME(6)', type: { kind: 'time', scale: 6 } };
    case 'json':
      return length ? text : { sql: 'JSON', type: { kind: 'json', roundsNumbers: true } };
    default:
      return text;
  }
}
