// Converts values to what a column stores. Servers round and truncate without an error, so every loss is found here.
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { isObject } from '../../../src/plugin/index.js';
import { ConversionError } from '../../common/convert/loss.js';
import type { Cell, Nested, SqlType, TypeOf } from '../types.js';
import { toBoolean, toDecimal, toInteger, toSqlFloat } from './numbers.js';
import type { ColumnPolicy } from './policy.js';
import { toBytes, toJson, toText, toUuid } from './text.js';
import { toDate, toTime, toTimestamp } from './times.js';

const ROUNDED: SqlType['kind'][] = ['decimal', 'float', 'date', 'time', 'datetime', 'instant'];

/** Parses a JSON array. Its numbers and objects stay text, so that no digit is lost. */
function parseList(text: string): unknown[] | undefined {
  const plain = (item: unknown): unknown => {
    if (Array.isArray(item)) return item.map(plain);
    if (isLosslessNumber(item)) return item.value;
    return isObject(item) ? stringify(item) : item;
  };
  try {
    const list = parse(text);
    return Array.isArray(list) ? list.map(plain) : undefined;
  } catch {
    return undefined;
  }
}

function toArray(value: unknown, { item }: TypeOf<'array'>, policy: ColumnPolicy): Nested<Cell> {
  const isNative = typeof value === 'string' && /^(\[[\d:[\]-]+=)?\{[^\0]*\}$/.test(value);
  // An array in the server's own syntax is passed on as it is, unless the server could round its items.
  const parsed =
    isNative &&
    ROUNDED.includes(item.kind) &&
    policy.dialect.parseArray?.(value.replaceAll(/\s*([{},])\s*/g, '$1'), item);
  if (isNative && !parsed) return value;
  const list = parsed || (typeof value === 'string' ? parseList(value) : value);
  if (!Array.isArray(list)) throw new ConversionError('is not an array');
  const itemPolicy = { ...policy, from: undefined };
  const convertItem = (each: unknown): Nested<Cell> =>
    Array.isArray(each) && item.kind !== 'json' ? each.map(convertItem) : convert(each, item, itemPolicy);
  return list.map(convertItem);
}

type Converter<Type> = (value: unknown, type: Type, policy: ColumnPolicy) => Nested<Cell>;

const CONVERTERS: { [Kind in SqlType['kind']]: Converter<TypeOf<Kind>> } = {
  boolean: (value, _, policy) => toBoolean(value, policy),
  integer: toInteger,
  decimal: toDecimal,
  float: toSqlFloat,
  text: toText,
  bytes: toBytes,
  uuid: toUuid,
  json: toJson,
  date: (value, _, policy) => toDate(value, policy),
  time: toTime,
  datetime: toTimestamp,
  instant: toTimestamp,
  array: toArray,
};

/** Takes a value of `batch.row()`. Throws a `ConversionError` if it does not fit. */
export function convert(value: unknown, type: SqlType, policy: ColumnPolicy): Nested<Cell> {
  if (value == null) return null;
  if (value === '' && policy.emptyAsNull && type.kind !== 'text' && type.kind !== 'bytes') {
    policy.count('empty text made null');
    return null;
  }
  return (CONVERTERS[type.kind] as Converter<SqlType>)(value, type, policy);
}
