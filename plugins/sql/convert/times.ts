import {
  instantFromMilliseconds,
  type ParsedTime,
  SECONDS_PER_DAY,
  trimFraction,
} from '../../../src/plugin/index.js';
import { isNumber } from '../../common/bson/value-text.js';
import { applyLossPolicy, ConversionError } from '../../common/convert/loss.js';
import { formatSqlTime, hasFourDigitYear } from '../../common/time/iso-time.js';
import { parseTime } from '../../common/time/times.js';
import { sessionOffset } from '../dialect.js';
import type { TypeOf } from '../types.js';
import type { ColumnPolicy } from './policy.js';

type TimeType = TypeOf<'datetime' | 'instant' | 'time'>;

/** Infinity, zero dates, and years before 1 or after 9999. Readers pass these on as text, and so does the writer. */
const SPECIAL =
  /^(-?infinity|(?=0000|\d{4}-00|\d{4}-\d\d-00)[\d-]{10}( [\d:.]+)?|[\d-]+( [\d:.+-]+)? BC|\d{5,}-\d\d-\d\d( [\d:.+-]+)?)$/;
const TIME_OF_DAY = /^(-?\d{1,3}:[0-5]\d)(?:(:[0-5]\d)(?:\.(\d+))?)?$/;

function checkYear(milliseconds: number): void {
  if (!hasFourDigitYear(milliseconds)) throw new ConversionError('is not within the years 0 to 9999');
}

/** A whole number is taken as milliseconds since 1970. */
function toParsedTime(value: unknown, policy: ColumnPolicy): ParsedTime {
  if (typeof value === 'string') {
    const isTyped = policy.from === 'timestamp' || policy.from === 'date';
    const time = parseTime(value, isTyped ? undefined : policy.formats);
    if (!time) throw new ConversionError('is not a time in ISO 8601 or any of `formats`');
    return time;
  }
  const time = value instanceof Date ? value.getTime() : isNumber(value) ? Number(value.toString()) : NaN;
  if (!Number.isInteger(time)) throw new ConversionError('is not a time');
  checkYear(time);
  const { seconds, fraction } = instantFromMilliseconds(time);
  return { seconds, fraction, isWall: false };
}

function limitFraction(fraction: string, scale: number, policy: ColumnPolicy): string {
  if (fraction.length > scale)
    applyLossPolicy(policy, 'round', `has more than ${scale} digits after the second`);
  return fraction.slice(0, scale);
}

function formatInRange(seconds: number, fraction: string): string {
  checkYear(seconds * 1000);
  return formatSqlTime({ seconds, fraction });
}

const toWallTime = ({ seconds, isWall }: ParsedTime, { clock }: ColumnPolicy): number =>
  isWall ? seconds : clock.wallAt(seconds);
const isSpecial = (value: unknown): value is string => typeof value === 'string' && SPECIAL.test(value);

export function toTimestamp(value: unknown, type: TimeType, policy: ColumnPolicy): string {
  if (isSpecial(value)) return value;
  const { clock, dialect } = policy;
  const time = toParsedTime(value, policy);
  const fraction = limitFraction(time.fraction, type.scale, policy);
  if (type.kind === 'datetime') {
    const wall = toWallTime(time, policy);
    if (!time.isWall && clock.instantAt(wall) !== time.seconds)
      policy.count('stored in an hour that the zone repeats');
    return formatInRange(wall, fraction);
  }
  const instant = time.isWall ? clock.instantAt(time.seconds) : time.seconds;
  if (instant === undefined) throw new ConversionError(`is a time that ${clock.timezone} skips`);
  return formatInRange(instant + sessionOffset(dialect, clock), fraction) + dialect.utcSuffix;
}

export function toDate(value: unknown, policy: ColumnPolicy): string {
  if (isSpecial(value)) return value;
  const time = toParsedTime(value, policy);
  const wall = toWallTime(time, policy);
  if (wall % SECONDS_PER_DAY !== 0 || time.fraction)
    applyLossPolicy(policy, 'round', `is not midnight in ${policy.clock.timezone}`);
  return formatInRange(wall, '').slice(0, 10);
}

export function toTime(value: unknown, type: TimeType, policy: ColumnPolicy): string {
  const [, clock, second = ':00', digits = ''] = (typeof value === 'string' && TIME_OF_DAY.exec(value)) || [];
  if (clock) return `${clock}${second}.${limitFraction(trimFraction(digits), type.scale, policy) || '0'}`;
  const time = toParsedTime(value, policy);
  const wall = toWallTime(time, policy);
  if (wall < 0 || wall >= SECONDS_PER_DAY) applyLossPolicy(policy, 'round', 'has a date');
  return formatInRange(wall, limitFraction(time.fraction, type.scale, policy)).slice(11);
}
