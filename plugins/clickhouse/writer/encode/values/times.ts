import { type BsonView, Type } from '../../../../common/bson/view.js';
import { type Exact, parseExact, rescale } from '../../../../common/convert/exact-number.js';
import { YEAR_0, YEAR_10000 } from '../../../../common/time/iso-time.js';
import { ConversionError, applyLossPolicy } from '../../../../common/convert/loss.js';
import { parseTime } from '../../../../common/time/times.js';
import { type Instant, MILLISECONDS_PER_DAY } from '../../../../../src/plugin/index.js';
import { WallClock } from '../../../../common/time/wall-clock.js';
import type { ColumnType } from '../../../sql/types.js';
import { type Encode, type Rules, wrongType } from '../encode.js';
import { exactOf, type FixedPoint, toUnits } from './exact.js';

const YEAR_1900 = Date.UTC(1900, 0);
const YEAR_2300 = Date.UTC(2300, 0);
const UNIT_EXPONENTS = { s: 0, ms: -3, us: -6, ns: -9 };
/** In seconds this is the year 2286, and in milliseconds April 1970. */
const SECONDS_BELOW = 1e10;
/** In seconds this is the year 5138, and in milliseconds 1973. */
const MILLISECONDS_FROM = 1e11;

/** In seconds since 1970. */
export function exactSeconds({ seconds, fraction }: Instant): Exact {
  return {
    digits: BigInt(seconds) * 10n ** BigInt(fraction.length) + BigInt(fraction),
    exponent: -fraction.length,
  };
}

function parseSeconds(text: string, clock: WallClock, rules: Rules): Exact | undefined {
  const moment = parseTime(text);
  if (!moment) return undefined;
  const instant = clock.resolve(moment);
  if (!instant) throw new ConversionError(`it is a time that ${clock.timezone} skips`);
  if (moment.isWall) {
    const later = moment.seconds - clock.offsetAt(moment.seconds + MILLISECONDS_PER_DAY / 1000);
    if (later !== instant.seconds && clock.wallAt(later) === moment.seconds)
      rules.count('repeated local time taken as the first');
  }
  return exactSeconds(instant);
}

function guessUnit({ digits, exponent }: Exact, rules: Rules): 's' | 'ms' {
  const size = Math.abs(Number(`${digits}e${exponent}`));
  if (size >= SECONDS_BELOW && size < MILLISECONDS_FROM)
    throw new ConversionError('it could be seconds or milliseconds, so the column needs a `unit`');
  const isSeconds = size < SECONDS_BELOW;
  rules.count(isSeconds ? 'taken as seconds' : 'taken as milliseconds');
  return isSeconds ? 's' : 'ms';
}

/** Seconds since 1970. */
function instantOf(source: BsonView, type: Type, at: number, clock: WallClock, rules: Rules): Exact {
  const { unit } = rules;
  const { view } = source;
  if (type === Type.Date) return { digits: view.getBigInt64(at, true), exponent: -3 };
  if (type === Type.ObjectId) return { digits: BigInt(view.getUint32(at, false)), exponent: 0 };
  if (type === Type.Timestamp) return { digits: BigInt(view.getUint32(at + 4, true)), exponent: 0 };
  if (type === Type.Bool) throw wrongType();
  if (type === Type.String) {
    const text = source.string(at).trim();
    const time = parseSeconds(text, clock, rules);
    if (time) return time;
    // Short digits, such as 20260101, are more likely a date in some other format than a time since 1970.
    if (!parseExact(text) || !(unit ?? /^\d{9,10}(\.\d+)?$|^\d{13}$/.test(text)))
      throw new ConversionError('it is not an ISO 8601 time');
  }
  const { digits, exponent } = exactOf(source, type, at);
  return { digits, exponent: exponent + UNIT_EXPONENTS[unit ?? guessUnit({ digits, exponent }, rules)] };
}

export function dateTime(
  { size, precision, timezone }: Extract<ColumnType, { kind: 'dateTime' }>,
  rules: Rules,
): Encode {
  const clock = new WallClock(rules.timezone ?? timezone);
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
    out.bigInteger(toUnits(instantOf(source, type, at, clock, rules), target, rules), size);
  };
}

/** A time fits a date if it is that day's midnight, or its start where the clocks skip midnight. */
export function date(size: 2 | 4, rules: Rules): Encode {
  const clock = new WallClock(rules.timezone);
  const [first, last] =
    size === 2 ? [0, 65_535] : [YEAR_1900 / MILLISECONDS_PER_DAY, YEAR_2300 / MILLISECONDS_PER_DAY - 1];
  return (out, source, type, at) => {
    // As a double, a day's last nanosecond would be the next day's midnight.
    const { units, isExact } = rescale(instantOf(source, type, at, clock, rules), 0, 'down');
    const second = Number(units);
    const time = second * 1000;
    const local = time >= YEAR_0 && time < YEAR_10000 ? time + clock.offsetAt(second) * 1000 : time;
    const day = Math.floor(local / MILLISECONDS_PER_DAY);
    if (day < first || day > last) applyLossPolicy(rules, 'clamp', 'it is out of range');
    else if (!isExact || (local !== day * MILLISECONDS_PER_DAY && second !== clock.startOfDay(day)))
      applyLossPolicy(rules, 'round', 'it has a time of day');
    out.integer(Math.min(Math.max(day, first), last), size);
  };
}
