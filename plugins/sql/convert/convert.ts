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
  const plain = (item: unknown): unknown =>
    Array.isArray(item)
      ? item.map(plain)
      : isLosslessNumber(item)
        ? item.value
        : isObject(item)
          ? stringify(item)
          : item;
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

/** Takes a value of `batch.row()`. Throws a `ConversionError` if it does not fit. */
export function convert(value: unknown, type: SqlType, policy: ColumnPolicy): Nested<Cell> {
  if (value == null) return null;
  if (value === '' && policy.emptyAsNull && type.kind !== 'text' && type.kind !== 'bytes') {
    policy.count('empty text made null');
    return null;
  }
  switch (type.kind) {
    case 'boolean':
      return toBoolean(value, policy);
    case 'integer':
      return toInteger(value, type, policy);
    case 'decimal':
      return toDecimal(value, type, policy);
    case 'float':
      return toSqlFloat(value, type, policy);
    case 'text':
      return toText(value, type, policy);
    case 'bytes':
      return toBytes(value, type, policy);
    case 'uuid':
      return toUuid(value);
    case 'json':
      return toJson(value, type, policy);
    case 'date':
      return toDate(value, policy);
    case 'time':
      return toTime(value, type, policy);
    case 'datetime':
    case 'instant':
      return toTimestamp(value, type, policy);
    case 'array':
      return toArray(value, type, policy);
  }
}
