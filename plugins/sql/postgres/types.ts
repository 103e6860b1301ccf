import pg from 'pg';
import type { Field } from '../../../src/plugin/index.js';
import { type Cell, integerType, type Nested, type SqlType } from '../types.js';

const TEXT_ARRAY = 1009;
/** The server adds this to a length or a precision when it stores it as a modifier. */
const HEADER = 4;

/** Takes the name in pg_type, and the column's modifier, which is -1 if it has none. */
export function toSqlType(name: string, modifier: number): SqlType {
  const scale = modifier < 0 ? 6 : modifier;
  const size = modifier - HEADER;
  switch (name) {
    case 'bool':
      return { kind: 'boolean' };
    case 'bit':
      return { kind: modifier === 1 ? 'boolean' : 'text' };
    case 'int2':
    case 'int4':
    case 'int8':
      return integerType(8 * Number(name.at(-1)));
    case 'oid':
      return integerType(32, true);
    case 'float4':
    case 'float8':
      return { kind: 'float', bits: name === 'float4' ? 32 : 64, hasSpecials: true };
    case 'numeric':
      // The scale is the low 11 bits, with a sign.
      return {
        kind: 'decimal',
        hasSpecials: true,
        ...(size >= 0 && { precision: size >> 16, scale: (size << 21) >> 21 }),
      };
    case 'money':
      // Its own text follows `lc_monetary`, in which a point may group thousands.
      return {
        kind: 'decimal',
        precision: 19,
        scale: 2,
        readAs: '?::numeric',
        cast: '::numeric::money',
        isUnordered: true,
      };
    case 'varchar':
    case 'bpchar':
      return { kind: 'text', ...(size >= 0 && { length: size }) };
    case 'name':
      return { kind: 'text', length: 63 };
    case 'bytea':
      return { kind: 'bytes' };
    case 'uuid':
    case 'date':
      return { kind: name };
    case 'json':
    case 'jsonb':
      return { kind: 'json', isUnordered: true };
    case 'time':
      return { kind: 'time', scale };
    case 'timestamp':
      return { kind: 'datetime', scale };
    case 'timestamptz':
      return { kind: 'instant', scale };
    default:
      return { kind: 'text' };
  }
}

export function parseBytea(hex: string): Buffer {
  return Buffer.from(hex.slice(2), 'hex');
}

/** Returns undefined for an array that does not start at 1. Its text has its bounds, as in `[0:1]={a,b}`. */
export function parseArray(text: string, item: SqlType): Nested<Cell>[] | undefined {
  if (!text.startsWith('{')) return undefined;
  const parse = pg.types.getTypeParser as (id: number) => (text: string) => Nested<string | null>[];
  const cell = (each: Nested<string | null>): Nested<Cell> =>
    Array.isArray(each) ? each.map(cell) : each !== null && item.kind === 'bytes' ? parseBytea(each) : each;
  try {
    return parse(TEXT_ARRAY)(text).map(cell);
  } catch {
    return undefined;
  }
}

const PLAIN: Partial<Record<Field['type'], string>> = {
  boolean: 'bool',
  int32: 'int4',
  int64: 'int8',
  double: 'float8',
  bytes: 'bytea',
  uuid: 'uuid',
  date: 'date',
  time: 'time',
  json: 'jsonb',
};

export function columnFor({ type, precision, scale }: Field): { sql: string; type: SqlType } {
  if (type === 'timestamp') {
    const digits = Math.min(scale ?? 3, 6);
    return { sql: `timestamptz(${digits})`, type: toSqlType('timestamptz', digits) };
  }
  if (type === 'decimal' || type === 'uint64') {
    const size = type === 'uint64' ? { precision: 20, scale: 0 } : { precision, scale: scale ?? 0 };
    const sql = size.precision === undefined ? 'numeric' : `numeric(${size.precision}, ${size.scale})`;
    return { sql, type: { kind: 'decimal', hasSpecials: true, ...size } };
  }
  const sql = PLAIN[type] ?? 'text';
  return { sql, type: toSqlType(sql, -1) };
}
