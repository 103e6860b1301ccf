// The conversions that `fields` asks for. Each throws, with the reason, for a value that does not fit.
import { Binary, ObjectId, UUID } from 'bson';
import { type FieldType, type Instant, instantToMilliseconds } from '../../../../src/plugin/index.js';
import { applyLossPolicy, type LossPolicy } from '../../../common/convert/loss.js';
import { type TimeOptions, toInstant } from '../../../common/time/times.js';
import { formatValue } from '../../../common/bson/value-text.js';
import { fromJson } from './json.js';
import { INEXACT, NUMBERS, wholeNumber } from './numbers.js';
import type { FieldOptions, ScalarType } from '../options.js';

export interface Rules extends TimeOptions, LossPolicy {
  /** The value's type in the stream. */
  given: FieldType;
  emptyAsNull: boolean;
}

type Convert = (value: unknown, rules: Rules) => unknown;

const LONGEST_TIME = 864e13;

function misfit(reason: string): never {
  throw new Error(reason);
}

const asText = (value: unknown): string => (typeof value === 'string' ? value : misfit('it is not text'));

function dateOf(instant: Instant | undefined, rules: Rules): Date {
  if (!instant) return misfit('it is not a time in ISO 8601 or any of `formats`');
  if (instant.fraction.length > 3) applyLossPolicy(rules, 'round', INEXACT);
  return new Date(instantToMilliseconds(instant));
}

/** A time stands for its milliseconds. */
function digitsOf(value: unknown, rules: Rules): string {
  if (typeof value === 'boolean' || value instanceof Date) return String(Number(value));
  if (typeof value !== 'string') return formatValue(value)!;
  return rules.given === 'timestamp' ? String(Number(dateOf(toInstant(value), rules))) : value.trim();
}

const number =
  (type: keyof typeof NUMBERS): Convert =>
  (value, rules) =>
    NUMBERS[type](digitsOf(value, rules), rules);

const timestamp: Convert = (value, rules) => {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? misfit('it is out of range') : value;
  if (typeof value === 'boolean') return misfit('it is not a time');
  if (typeof value === 'string') {
    const isTyped = ['timestamp', 'date', 'time'].includes(rules.given);
    const text = rules.given === 'time' ? `1970-01-01T${value}` : value;
    return dateOf(toInstant(text, isTyped ? { timezone: rules.timezone } : rules), rules);
  }
  const time = Number(wholeNumber(digitsOf(value, rules), 64, rules));
  return Math.abs(time) <= LONGEST_TIME ? new Date(time) : misfit('it is out of range');
};

const SCALARS: Record<ScalarType, Convert> = {
  int32: number('int32'),
  int64: number('int64'),
  double: number('double'),
  decimal: number('decimal'),
  timestamp,
  string(value, rules) {
    const isTime = value instanceof Date || rules.given === 'timestamp';
    if (isTime && rules.formats?.timestamp) rules.count('written in its format');
    return formatValue(value, { type: rules.given }, rules);
  },
  boolean(value) {
    const text = formatValue(value)!.toLowerCase();
    return /^(true|false|0|1)$/.test(text) ? /^[t1]/.test(text) : misfit('it is neither true nor false');
  },
  bytes: (value) => (value instanceof Binary ? value : Buffer.from(asText(value))),
  uuid: (value) => new UUID(formatValue(value)!),
  objectId: (value) => (value instanceof ObjectId ? value : ObjectId.createFromHexString(asText(value))),
  json: (value, rules) => (typeof value === 'string' ? fromJson(value, rules) : value),
};

function scalar(value: unknown, type: ScalarType | undefined, rules: Rules): unknown {
  if (value == null || type === undefined) return value ?? null;
  if (value !== '' || !rules.emptyAsNull || type === 'string' || type === 'bytes')
    return SCALARS[type](value, rules);
  rules.count('empty text taken as null');
  return null;
}

function itemsOf(value: unknown, split: FieldOptions['split'], rules: Rules): unknown[] {
  if (value === '') return [];
  const items = typeof value !== 'string' ? value : split ? value.split(split) : fromJson(value, rules);
  return Array.isArray(items) ? items : misfit('it is not an array');
}

export function convert(value: unknown, { type, split, items }: FieldOptions, rules: Rules): unknown {
  if (type !== 'array') return scalar(value, type, rules);
  if (value == null) return null;
  return itemsOf(value, split, rules).map((item) => scalar(item, items, { ...rules, given: 'any' }));
}
