// Cursor values as people write and read them.
import { Decimal128 } from 'bson';
import { DateTime } from 'luxon';
import { isToken, type Token, type Watermark } from '../../plugin/changes.js';
import { type CursorType, cursorType, type CursorValue, dateCursor, rank } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json } from '../../plugin/helpers/json.js';
import { fitsInteger, narrowestNumberType } from '../../plugin/helpers/numerals.js';
import { type CursorSpec, cursorValueSchema } from '../schema.js';
import { isOnScale, timeScale } from './time-scale.js';

const EXAMPLES: Record<CursorType, string> = {
  date: 'a time such as 2026-01-01T00:00:00Z',
  timestamp: 'a time such as 2026-01-01T00:00:00Z, or {"$timestamp":{"t":1767225600,"i":1}}',
  objectId: '24 hex digits, or a time such as 2026-01-01T00:00:00Z',
  number: 'a number of at most 34 digits, which is in the range of its type',
  string: 'text',
};

const NUMERAL = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

const ISO_YEARS = { from: 0, before: Date.UTC(10000, 0) };

/** Reads text, a number or Extended JSON as a value of the cursor's type. A time with no zone is in `spec.timezone`. */
export function parseCursor(given: Json, type: CursorType, spec: CursorSpec): CursorValue {
  const value = convert(type === 'string' ? given : tryParseJson(given), type, spec);
  if (value !== undefined && cursorType(value) === type && isInRange(value)) return value;
  throw SyncError.refused(
    `${JSON.stringify(given)} is not a value for the cursor ${spec.field}, whose type is ${type}.`,
    `Give ${EXAMPLES[type]}.`,
  );
}

/** A change stream starts at a time, which is in UTC unless it names a zone. */
export function parseToken(text: string, now: number): Token {
  const time = parseTime(text, 'UTC');
  if (time !== undefined && time >= 0 && time <= now) return { $token: { time } };
  throw SyncError.refused(
    `A change stream cannot start at ${JSON.stringify(text)}.`,
    'Give a time that has passed, such as 2026-01-01T00:00:00Z.',
  );
}

function tryParseJson(given: Json): Json {
  try {
    return typeof given === 'string' && given.startsWith('{') ? (JSON.parse(given) as Json) : given;
  } catch {
    return given;
  }
}

function convert(given: Json, type: CursorType, spec: CursorSpec): CursorValue | undefined {
  if (isObject(given)) {
    if (typeof given.$date === 'string') return convert(given.$date, type, spec);
    return typeof given.$date === 'number'
      ? dateCursor(given.$date)
      : cursorValueSchema.safeParse(given).data;
  }
  if (typeof given !== 'string' && typeof given !== 'number') return undefined;
  const text = String(given);
  if (type === 'number' && NUMERAL.test(text)) return numberCursor(text);
  if (type === 'objectId' && /^[0-9a-f]{24}$/i.test(text)) return { $oid: text.toLowerCase() };

  const scale = timeScale(type, spec);
  const time = parseTime(text, spec.timezone ?? 'UTC');
  if (type !== 'string') return time === undefined ? undefined : scale?.floor(time);
  // An inferred format covers only the start of the text, so it would cut such a value short.
  if (!scale || (spec.inferred && isOnScale(scale, text))) return text;
  if (time !== undefined) return scale.ceiling(time);
  scale.timeOf(text);
  return text;
}

function numberCursor(text: string): CursorValue {
  const type = narrowestNumberType(text);
  if (type === 'decimal') return { $numberDecimal: text };
  if (type === 'double') return { $numberDouble: String(Number(text)) };
  return type === 'int32' ? { $numberInt: String(BigInt(text)) } : { $numberLong: String(BigInt(text)) };
}

function fitsDecimal(text: string): boolean {
  try {
    Decimal128.fromString(text);
    return true;
  } catch {
    return false;
  }
}

/** A source would wrap a number that is out of its type's range, and start from another value. */
function isInRange(value: CursorValue): boolean {
  if (typeof value === 'string') return true;
  if ('$date' in value) return isInRange(value.$date);
  if ('$numberInt' in value) return fitsInteger(BigInt(value.$numberInt), 32);
  if ('$numberLong' in value) return fitsInteger(BigInt(value.$numberLong), 64);
  if ('$numberDouble' in value) return !Number.isNaN(Number(value.$numberDouble));
  return !('$numberDecimal' in value) || fitsDecimal(value.$numberDecimal);
}

/** A person types this time, so it may have any form of ISO 8601 after its date, such as 2026-01-01T09. */
export function parseTime(text: string, zone: string): number | undefined {
  if (!/^\d{4}-\d\d-\d\d/.test(text)) return undefined;
  const time = DateTime.fromISO(text.replace(' ', 'T'), { zone });
  return time.isValid ? time.toMillis() : undefined;
}

/** Relaxed Extended JSON, except that a number which a double cannot hold keeps its wrapper. */
export function cursorJson(value: Watermark | null | undefined): Json {
  if (value == null || typeof value === 'string') return value ?? null;
  if (isToken(value)) return { $token: { ...value.$token, time: new Date(value.$token.time).toISOString() } };
  if ('$date' in value) {
    const time = Number(rank(value));
    return time >= ISO_YEARS.from && time < ISO_YEARS.before
      ? { $date: new Date(time).toISOString() }
      : value;
  }
  if ('$numberInt' in value || '$numberLong' in value || '$numberDouble' in value) {
    const number = Number(rank(value));
    return ('$numberDouble' in value ? Number.isFinite(number) : Number.isSafeInteger(number))
      ? number
      : value;
  }
  return value;
}

/** Formats the result of `cursorJson` as short text. `parseCursor` can read that text, unless it is a token. */
export function cursorText(json: Json | undefined): string {
  if (json == null) return 'none';
  const inner = isObject(json) ? Object.values(json)[0] : json;
  if (isObject(inner) && typeof inner.time === 'string') return `the token of ${inner.time}`;
  return typeof inner === 'string' ? inner : JSON.stringify(json);
}

export function showCursor(value: Watermark | null | undefined): string {
  return cursorText(cursorJson(value));
}
