import pg from 'pg';
import type { Field } from '../../../src/plugin/index.js';
import { type Cell, type PlannedType, integerType, type Nested, type SqlType } from '../types.js';

const TEXT_ARRAY = 1009;
/** The server adds this to a length or a precision when it stores it as a modifier. */
const HEADER = 4;
/** The text of money follows `lc_monetary`, in which a point may group thousands. */
const AS_NUMERIC = { readAs: '?::numeric', cast: '::numeric::money' };

/** Takes the name in pg_type, and the column's modifier, which is -1 if it has none. */
export function toSqlType(name: string, modifier: number): SqlType {
  const scale = modifier < 0 ? 6 : modifier;
  const size = modifier - HEADER;
  const boundedText: SqlType = { kind: 'text', ...(size >= 0 && { length: size }) };
  // The scale of a numeric is the low 11 bits, with a sign.
  const digits = size >= 0 && { precision: size >> 16, scale: (size << 21) >> 21 };
  const types: Record<string, SqlType> = {
    bool: { kind: 'boolean' },
    bit: { kind: modifier === 1 ? 'boolean' : 'text' },
    int2: integerType(16),
    int4: integerType(32),
    int8: integerType(64),
    oid: integerType(32, true),
    float4: { kind: 'float', bits: 32, hasSpecials: true },
    float8: { kind: 'float', bits: 64, hasSpecials: true },
    numeric: { kind: 'decimal', hasSpecials: true, ...digits },
    money: { kind: 'decimal', precision: 19, scale: 2, ...AS_NUMERIC, isUnordered: true },
    varchar: boundedText,
    bpchar: boundedText,
    name: { kind: 'text', length: 63 },
    bytea: { kind: 'bytes' },
    uuid: { kind: 'uuid' },
    date: { kind: 'date' },
    json: { kind: 'json', isUnordered: true },
    jsonb: { kind: 'json', isUnordered: true },
    time: { kind: 'time', scale },
    timestamp: { kind: 'datetime', scale },
    timestamptz: { kind: 'instant', scale },
  };
  return Object.hasOwn(types, name) ? types[name]! : { kind: 'text' };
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

export function columnFor({ type, precision, scale }: Field): PlannedType {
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
