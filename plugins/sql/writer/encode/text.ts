import { isUtf8 } from 'node:buffer';
import { Binary, ObjectId } from 'bson';
import { RowError } from '../../../../src/plugin/index.js';
import { ConversionError, applyLossPolicy } from '../../../common/convert/loss.js';
import { isPlain } from '../../../common/bson/plain-names.js';
import { formatJson, formatValue, isUuid, keepsTime } from '../../../common/bson/value-text.js';
import type { TypeOf } from '../../types.js';
import { fitsFloat } from './numbers.js';
import type { Rules } from './rules.js';

const UUID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;
const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function hasInvalidDate(value: unknown): boolean {
  if (value instanceof Date) return Number.isNaN(value.getTime());
  const items = value instanceof Map ? [...value.values()] : isPlain(value) ? Object.values(value) : value;
  return Array.isArray(items) && items.some(hasInvalidDate);
}

/** A date beyond JavaScript's range was lost when the document was parsed, and would be written as 1970. */
export function exactJson(value: unknown): string {
  const json = formatJson(value);
  if (json.includes('"1970-01-01T00:00:00') && hasInvalidDate(value))
    throw new RowError(null, 'a date is out of range');
  return json;
}

function anyText(value: unknown, rules: Rules): string {
  if (isPlain(value) || Array.isArray(value)) return exactJson(value);
  if (!(value instanceof Binary) || isUuid(value)) {
    const text = formatValue(value, rules.from && { type: rules.from }, rules)!;
    if (!keepsTime(value, text, rules.from, rules)) rules.count('shortened by its format');
    return text;
  }
  if (!isUtf8(value.value())) throw new ConversionError('is not UTF-8 text');
  return value.toString('utf8');
}

export function toText(value: unknown, type: TypeOf<'text' | 'bytes'>, rules: Rules): string {
  const { length = Infinity, values, pads } = type;
  let text = anyText(value, rules);
  if (!rules.dialect.textTakesNul && text.includes('\0')) throw new ConversionError('holds a NUL character');
  if (values && !values.includes(text)) throw new ConversionError("is not one of the enum's values");
  if (text.length > length) {
    // Enough units for one character too many, so that a huge text is not taken apart.
    const characters = Array.from(text.slice(0, 2 * length + 2));
    if (characters.length > length) {
      applyLossPolicy(rules, 'clamp', `is longer than ${length} characters`);
      text = characters.slice(0, length).join('');
    }
  }
  if (!pads || !text.endsWith(' ')) return text;
  rules.count('trailing spaces taken as padding');
  return text.replace(/ +$/, '');
}

export function toBytes(value: unknown, type: TypeOf<'text' | 'bytes'>, rules: Rules): Buffer {
  const { length = Infinity, pads } = type;
  const raw =
    value instanceof Binary ? value.value() : value instanceof ObjectId && length === 12 && value.id;
  const bytes = raw ? Buffer.from(raw) : Buffer.from(anyText(value, rules));
  if (bytes.length > length) applyLossPolicy(rules, 'clamp', `is longer than ${length} bytes`);
  if (pads && bytes.length < length) rules.count('padded with zero bytes');
  return bytes.subarray(0, length);
}

export function toUuid(value: unknown): string {
  if (value instanceof Binary && value.length() === 16) return value.toString('hex');
  if (typeof value === 'string' && UUID.test(value)) return value;
  throw new ConversionError('is not a UUID');
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function isKept(number: string): boolean {
  const isInteger =
    /^-?\d{1,20}$/.test(number) && BigInt(number) >= -(2n ** 63n) && BigInt(number) < 2n ** 64n;
  return isInteger || fitsFloat(number, 64);
}

export function toJson(value: unknown, type: TypeOf<'json'>, rules: Rules): string {
  const isText =
    typeof value === 'string' && (rules.from === 'json' || (!rules.keepsStrings && isJson(value)));
  if (!isText) return exactJson(value);
  if (value.includes('\0')) throw new ConversionError('is not JSON');
  if (type.roundsNumbers && /[\d.]{17}|\de-\d{3}/i.test(value)) {
    const tokens = value.match(JSON_STRING_OR_NUMBER) ?? [];
    if (tokens.some((token) => !token.startsWith('"') && !isKept(token)))
      applyLossPolicy(rules, 'round', 'holds a number with more digits than a 64-bit float');
  }
  return value;
}
