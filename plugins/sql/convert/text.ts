import { isUtf8 } from 'node:buffer';
import { Binary, ObjectId } from 'bson';
import { RowError } from '../../../src/plugin/index.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { convertToText, formatJson, isUuid } from '../../common/bson/value-text.js';
import { applyLossPolicy, ConversionError } from '../../common/convert/loss.js';
import { isJsonText, isUuidText, JSON_STRING_OR_NUMBER } from '../../common/convert/text.js';
import type { TypeOf } from '../types.js';
import { isRoundedInJson } from './numbers.js';
import type { ColumnPolicy } from './policy.js';

function hasInvalidDate(value: unknown): boolean {
  if (value instanceof Date) return Number.isNaN(value.getTime());
  const items = value instanceof Map ? [...value.values()] : isPlain(value) ? Object.values(value) : value;
  return Array.isArray(items) && items.some(hasInvalidDate);
}

/** Rejects a value that holds a date beyond JavaScript's range, which would be written as 1970. */
export function exactJson(value: unknown): string {
  const json = formatJson(value);
  if (json.includes('"1970-01-01T00:00:00') && hasInvalidDate(value))
    throw new RowError(null, 'a date is out of range');
  return json;
}

function toAnyText(value: unknown, policy: ColumnPolicy): string {
  if (isPlain(value) || Array.isArray(value)) return exactJson(value);
  if (!(value instanceof Binary) || isUuid(value)) return convertToText(value, policy.from, policy, policy)!;
  if (!isUtf8(value.value())) throw new ConversionError('is not UTF-8 text');
  return value.toString('utf8');
}

export function toText(value: unknown, type: TypeOf<'text' | 'bytes'>, policy: ColumnPolicy): string {
  const { length = Infinity, values, pads } = type;
  let text = toAnyText(value, policy);
  if (!policy.dialect.textTakesNul && text.includes('\0')) throw new ConversionError('holds a NUL character');
  if (values && !values.includes(text)) throw new ConversionError("is not one of the enum's values");
  if (text.length > length) {
    // A character has at most two UTF-16 units, so this slice is enough, and a huge text is not split whole.
    const characters = Array.from(text.slice(0, 2 * length + 2));
    if (characters.length > length) {
      applyLossPolicy(policy, 'clamp', `is longer than ${length} characters`);
      text = characters.slice(0, length).join('');
    }
  }
  if (!pads || !text.endsWith(' ')) return text;
  policy.count('trailing spaces taken as padding');
  return text.replace(/ +$/, '');
}

export function toBytes(value: unknown, type: TypeOf<'text' | 'bytes'>, policy: ColumnPolicy): Buffer {
  const { length = Infinity, pads } = type;
  const raw =
    value instanceof Binary ? value.value() : value instanceof ObjectId && length === 12 && value.id;
  const bytes = raw ? Buffer.from(raw) : Buffer.from(toAnyText(value, policy));
  if (bytes.length > length) applyLossPolicy(policy, 'clamp', `is longer than ${length} bytes`);
  if (pads && bytes.length < length) policy.count('padded with zero bytes');
  return bytes.subarray(0, length);
}

export function toUuid(value: unknown): string {
  if (value instanceof Binary && value.length() === 16) return value.toString('hex');
  if (typeof value === 'string' && isUuidText(value)) return value;
  throw new ConversionError('is not a UUID');
}

export function toJson(value: unknown, type: TypeOf<'json'>, policy: ColumnPolicy): string {
  const isText =
    typeof value === 'string' && (policy.from === 'json' || (!policy.keepsStrings && isJsonText(value)));
  if (!isText) return exactJson(value);
  if (value.includes('\0')) throw new ConversionError('is not JSON');
  if (type.roundsNumbers && /[\d.]{17}|\de-\d{3}/i.test(value)) {
    const tokens = value.match(JSON_STRING_OR_NUMBER) ?? [];
    if (tokens.some((token) => !token.startsWith('"') && isRoundedInJson(token)))
      applyLossPolicy(policy, 'round', 'holds a number with more digits than a 64-bit float');
  }
  return value;
}
