// The conversions that the `fields` option asks for. A value that does not fit throws an error that gives the reason.
import { Binary, Decimal128, Double, Int32, Long, ObjectId, UUID } from 'bson';
import { isSafeNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import {
  type FieldType,
  type Instant,
  instantToMilliseconds,
  isObject,
  narrowestNumberType,
} from '../../../../src/plugin/index.js';
import { formatValue } from '../../../common/bson/value-text.js';
import { parseExact } from '../../../common/convert/exact-number.js';
import { applyLossPolicy, ConversionError, type LossPolicy } from '../../../common/convert/loss.js';
import {
  integerRange,
  integerRounding,
  NOT_FINITE,
  REASONS,
  requireFinite,
  ROUND,
  toFixedPoint,
  toFloat,
} from '../../../common/convert/numbers.js';
import { revive } from '../../../common/read/filter.js';
import { isTimeType, parseTimeField, type TimeOptions, toInstant } from '../../../common/time/times.js';
import type { FieldOptions, ScalarType } from '../options.js';

/** How one field's values may be converted. */
export interface FieldPolicy extends TimeOptions, LossPolicy {
  /** The field's type in the stream. */
  from: FieldType;
  emptyAsNull: boolean;
}

type Converter = (value: unknown, policy: FieldPolicy) => unknown;

const RANGES = { 32: integerRange(32), 64: integerRange(64) };

function fail(reason: string): never {
  throw new ConversionError(reason);
}

const requireText = (value: unknown): string => (typeof value === 'string' ? value : fail('it is not text'));

function toInteger(text: string, bits: 32 | 64, policy: LossPolicy, rule = integerRounding(policy)): bigint {
  return toFixedPoint(requireFinite(parseExact(text)), { scale: 0, ...RANGES[bits], ...rule }, policy);
}

const NUMBERS = {
  int32: (text, policy) => new Int32(Number(toInteger(text, 32, policy))),
  int64: (text, policy) => Long.fromBigInt(toInteger(text, 64, policy)),
  double(text, policy) {
    if (NOT_FINITE.test(text)) return new Double(Number(text));
    requireFinite(parseExact(text));
    return new Double(toFloat(text, { bits: 64, printings: ['shortest', 'wholeInFull'] }, policy));
  },
  decimal(text, policy) {
    if (!NOT_FINITE.test(text)) requireFinite(parseExact(text));
    try {
      return Decimal128.fromString(text);
    } catch {
      applyLossPolicy(policy, 'round', REASONS.inexact);
      return Decimal128.fromStringWithRounding(text);
    }
  },
} satisfies Record<string, (text: string, policy: LossPolicy) => unknown>;

function toDate(instant: Instant | undefined, policy: LossPolicy): Date {
  if (!instant) return fail('it is not a time in ISO 8601 or any of `formats`');
  if (instant.fraction.length > 3) applyLossPolicy(policy, 'round', REASONS.inexact);
  return new Date(instantToMilliseconds(instant));
}

/** A time becomes its milliseconds since 1970. */
function toNumeral(value: unknown, policy: FieldPolicy): string {
  if (typeof value === 'boolean' || value instanceof Date) return String(Number(value));
  if (typeof value !== 'string') return formatValue(value)!;
  return policy.from === 'timestamp' ? String(Number(toDate(toInstant(value), policy))) : value.trim();
}

const toNumber =
  (type: keyof typeof NUMBERS): Converter =>
  (value, policy) =>
    NUMBERS[type](toNumeral(value, policy), policy);

const toTimestamp: Converter = (value, policy) => {
  if (typeof value === 'boolean') return fail('it is not a time');
  if (typeof value === 'string') {
    const { from, timezone } = policy;
    const instant = isTimeType(from) ? parseTimeField(value, from, timezone) : toInstant(value, policy);
    return toDate(instant, policy);
  }
  const date =
    value instanceof Date ? value : new Date(Number(toInteger(toNumeral(value, policy), 64, policy, ROUND)));
  return Number.isNaN(date.getTime()) ? fail(REASONS.outOfRange) : date;
};

/** Parses Extended JSON. Each number gets the narrowest type that holds it. */
function parseJson(text: string, policy: LossPolicy): unknown {
  const toBson = (json: unknown): unknown => {
    if (json instanceof LosslessNumber)
      return NUMBERS[narrowestNumberType(json.value, isSafeNumber)](json.value, policy);
    if (Array.isArray(json)) return json.map(toBson);
    if (!isObject(json)) return json;
    const entries = Object.entries(json);
    if (entries.length === 1 && entries[0]![0].startsWith('$')) return revive(JSON.parse(stringify(json)!));
    return new Map(entries.map(([name, item]) => [name, toBson(item)]));
  };
  return toBson(parse(text));
}

const SCALARS: Record<ScalarType, Converter> = {
  int32: toNumber('int32'),
  int64: toNumber('int64'),
  double: toNumber('double'),
  decimal: toNumber('decimal'),
  timestamp: toTimestamp,
  string(value, policy) {
    const isTime = value instanceof Date || policy.from === 'timestamp';
    if (isTime && policy.formats?.timestamp) policy.count('written in its format');
    return formatValue(value, policy.from, policy);
  },
  boolean(value) {
    const text = formatValue(value)!.toLowerCase();
    return /^(true|false|0|1)$/.test(text) ? /^[t1]/.test(text) : fail('it is neither true nor false');
  },
  bytes: (value) => (value instanceof Binary ? value : Buffer.from(requireText(value))),
  uuid: (value) => new UUID(formatValue(value)!),
  objectId: (value) => (value instanceof ObjectId ? value : ObjectId.createFromHexString(requireText(value))),
  json: (value, policy) => (typeof value === 'string' ? parseJson(value, policy) : value),
};

function convertScalar(value: unknown, type: ScalarType | undefined, policy: FieldPolicy): unknown {
  if (value == null || type === undefined) return value ?? null;
  if (value !== '' || !policy.emptyAsNull || type === 'string' || type === 'bytes')
    return SCALARS[type](value, policy);
  policy.count('empty text taken as null');
  return null;
}

function toItems(value: unknown, split: FieldOptions['split'], policy: LossPolicy): unknown[] {
  if (value === '') return [];
  const items = typeof value !== 'string' ? value : split ? value.split(split) : parseJson(value, policy);
  return Array.isArray(items) ? items : fail('it is not an array');
}

export function convert(value: unknown, { type, split, items }: FieldOptions, policy: FieldPolicy): unknown {
  if (type !== 'array') return convertScalar(value, type, policy);
  if (value == null) return null;
  return toItems(value, split, policy).map((item) => convertScalar(item, items, { ...policy, from: 'any' }));
}
