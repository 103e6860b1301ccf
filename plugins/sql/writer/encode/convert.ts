// Values into what a column stores. Servers round and cut without a word, so every loss is found here first.
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { isObject } from '../../../../src/plugin/index.js';
import { ConversionError } from '../../../common/convert/loss.js';
import type { Cell, Nested, SqlType, TypeOf } from '../../types.js';
import { toBoolean, toDecimal, toFloat, toInteger } from './numbers.js';
import type { Rules } from './rules.js';
import { toBytes, toJson, toText, toUuid } from './text.js';
import { toDate, toTime, toTimestamp } from './times.js';

const ROUNDED: SqlType['kind'][] = ['decimal', 'float', 'date', 'time', 'datetime', 'instant'];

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

function toArray(value: unknown, { item }: TypeOf<'array'>, rules: Rules): Nested<Cell> {
  const isNative = typeof value === 'string' && /^(\[[\d:[\]-]+=)?\{[^\0]*\}$/.test(value);
  // In the server's own spelling, only items that it would round need a look.
  const parsed =
    isNative &&
    ROUNDED.includes(item.kind) &&
    rules.dialect.parseArray?.(value.replaceAll(/\s*([{},])\s*/g, '$1'), item);
  if (isNative && !parsed) return value;
  const list = parsed || (typeof value === 'string' ? parseList(value) : value);
  if (!Array.isArray(list)) throw new ConversionError('is not an array');
  const itemRules = { ...rules, from: undefined };
  const convertItem = (each: unknown): Nested<Cell> =>
    Array.isArray(each) && item.kind !== 'json' ? each.map(convertItem) : convert(each, item, itemRules);
  return list.map(convertItem);
}

/** Takes a value of `batch.row()`. Throws a `Misfit`. */
export function convert(value: unknown, type: SqlType, rules: Rules): Nested<Cell> {
  if (value == null) return null;
  if (value === '' && rules.emptyAsNull && type.kind !== 'text' && type.kind !== 'bytes') {
    rules.count('empty text made null');
    return null;
  }
  switch (type.kind) {
    case 'boolean':
      return toBoolean(value, rules);
    case 'integer':
      return toInteger(value, type, rules);
    case 'decimal':
      return toDecimal(value, type, rules);
    case 'float':
      return toFloat(value, type, rules);
    case 'text':
      return toText(value, type, rules);
    case 'bytes':
      return toBytes(value, type, rules);
    case 'uuid':
      return toUuid(value);
    case 'json':
      return toJson(value, type, rules);
    case 'date':
      return toDate(value, rules);
    case 'time':
      return toTime(value, type, rules);
    case 'datetime':
    case 'instant':
      return toTimestamp(value, type, rules);
    case 'array':
      return toArray(value, type, rules);
  }
}
