import { IANAZone } from 'luxon';
import { type Source, Type } from '../../common/bson.js';
import { type Exact, parseExact, trimmed } from '../../common/exact-number.js';
import { DAY, YEAR_0, YEAR_10000 } from '../../common/iso-time.js';
import { Misfit, permit } from '../../common/loss.js';
import type { ColumnType } from '../column-type.js';
import { type Encode, type Rules, wrongType } from './encode.js';
import { exactOf, type FixedPoint, toUnits } from './exact.js';

const YEAR_1900 = Date.UTC(1900, 0);
const YEAR_2300 = Date.UTC(2300, 0);
const UNIT_EXPONENTS = { s: 0, ms: -3, us: -6, ns: -9 };
/** In seconds this is the year 5138, and in milliseconds 1973. */
const MILLISECONDS_FROM = 1e11;
export const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(Z|[+-][01]\d(?::?[0-5]\d)?)?)?$/i;

/** Milliseconds that a zone is ahead of UTC at an instant. */
type Offset = (time: number) => number;

function offsetOf(timezone: string | undefined): Offset {
  if (timezone === undefined || timezone === 'UTC') return () => 0;
  const zone = IANAZone.create(timezone);
  const ask = (time: number): number => Math.round(zone.offset(time) * 60_000);
  // Asking is slow, and the offset is the same all day on all days but two a year.
  const days = new Map<number, number>();
  return (time) => {
    const day = Math.floor(time / DAY);
    if (!days.has(day)) days.set(day, ask(day * DAY) === ask((day + 1) * DAY) ? ask(time) : NaN);
    return Number.isNaN(days.get(day)) ? ask(time) : days.get(day)!;
  };
}

/** A local time that occurs twice is the first. One that never occurs is read with the offset before the gap. */
function fromLocal(local: number, offset: Offset): number {
  const [before, after] = [offset(local - DAY), offset(local + DAY)];
  return local - (offset(local - before) === before || offset(local - after) !== after ? before : after);
}

function parseTime(text: string, offset: Offset): Exact | undefined {
  const [, date, minute = '00:00', second = '00', fraction = '', zone] = ISO_TIME.exec(text) ?? [];
  if (date === undefined) return undefined;
  const stamp = `${date}T${minute}:${second}`;
  const local = Date.parse(`${stamp}Z`);
  // Date.parse would roll 30 February over into March.
  if (Number.isNaN(local) || !new Date(local).toISOString().startsWith(stamp)) return undefined;
  const [, sign, hours = '0', minutes = '0'] = /^([+-])(\d\d):?(\d\d)?$/.exec(zone ?? '') ?? [];
  const time = zone
    ? local - (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000
    : fromLocal(local, offset);
  return { digits: BigInt(time) * 1_000_000n + BigInt(fraction.padEnd(9, '0')), exponent: -9 };
}

/** Seconds since 1970. */
function instantOf(source: Source, type: Type, at: number, offset: Offset, { unit }: Rules): Exact {
  const { view } = source;
  if (type === Type.Date) return { digits: view.getBigInt64(at, true), exponent: -3 };
  if (type === Type.ObjectId) return { digits: BigInt(view.getUint32(at, false)), exponent: 0 };
  if (type === Type.Timestamp) return { digits: BigInt(view.getUint32(at + 4, true)), exponent: 0 };
  if (type === Type.Bool) throw wrongType();
  if (type === Type.String) {
    const text = source.string(at).trim();
    const time = parseTime(text, offset);
    if (time) return time;
    // Short digits, such as 20260101, are more likely a date in some other format than a time since 1970.
    if (!parseExact(text) || !(unit ?? /^\d{9,10}(\.\d+)?$|^\d{13}$/.test(text)))
      throw new Misfit('it is not an ISO 8601 time');
  }
  const { digits, exponent } = exactOf(source, type, at);
  const guess = Math.abs(Number(`${digits}e${exponent}`)) < MILLISECONDS_FROM ? 's' : 'ms';
  return { digits, exponent: exponent + UNIT_EXPONENTS[unit ?? guess] };
}

export function dateTime(
  { size, precision, timezone }: Extract<ColumnType, { kind: 'dateTime' }>,
  rules: Rules,
): Encode {
  const offset = offsetOf(rules.timezone ?? timezone);
  const [from, before] =
    size === 4 ? [0, 2 ** 32 * 1000] : rules.wideDates ? [YEAR_0, YEAR_10000] : [YEAR_1900, YEAR_2300];
  const ticks = (time: number): bigint => (BigInt(time) * 10n ** BigInt(precision)) / 1000n;
  const limit = 2n ** 63n;
  const target: FixedPoint = {
    scale: precision,
    min: ticks(from) > -limit ? ticks(from) : -limit,
    max: (ticks(before) < limit ? ticks(before) : limit) - 1n,
    remedy: 'round',
    // So that a time stays within its second or day.
    rounding: 'down',
  };
  const factor = 10 ** Math.abs(precision - 3);
  return (out, source, type, at) => {
    if (type === Type.Date) {
      const time = source.int64(at);
      const units = precision === 3 ? time : precision > 3 ? time * factor : time / factor;
      if (time >= from && time < before && Number.isSafeInteger(units)) {
        out.integer(units, size);
        return;
      }
    }
    out.bigInteger(toUnits(instantOf(source, type, at, offset, rules), target, rules), size);
  };
}

/** A time fits a date if it is that day's midnight. */
export function date(size: 2 | 4, rules: Rules): Encode {
  const offset = offsetOf(rules.timezone);
  const [first, last] = size === 2 ? [0, 65_535] : [YEAR_1900 / DAY, YEAR_2300 / DAY - 1];
  return (out, source, type, at) => {
    const { digits, exponent } = instantOf(source, type, at, offset, rules);
    const time = Number(`${digits}e${exponent + 3}`);
    const local = time >= YEAR_0 && time < YEAR_10000 ? time + offset(Math.floor(time)) : time;
    const day = Math.floor(local / DAY);
    if (day < first || day > last) permit(rules, 'clamp', 'it is out of range');
    else if (local !== day * DAY || trimmed({ digits, exponent }).exponent < 0)
      permit(rules, 'round', 'it has a time of day');
    out.integer(Math.min(Math.max(day, first), last), size);
  };
}
