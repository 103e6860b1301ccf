import { MILLISECONDS_PER_DAY, SECONDS_PER_DAY } from '../../../../../src/plugin/index.js';
import { type BsonView, Type } from '../../../../common/bson/view.js';
import { epochTime, type Exact, parseExact, rescale } from '../../../../common/convert/exact-number.js';
import { applyLossPolicy, ConversionError } from '../../../../common/convert/loss.js';
import { type FixedPoint, REASONS, toFixedPoint } from '../../../../common/convert/numbers.js';
import { hasFourDigitYear, YEAR_0, YEAR_10000 } from '../../../../common/time/iso-time.js';
import { parseTime } from '../../../../common/time/times.js';
import { WallClock } from '../../../../common/time/wall-clock.js';
import type { ColumnType } from '../../../sql/types.js';
import { type ColumnPolicy, type Encode, wrongType } from '../encode.js';
import { readExact } from './numbers.js';

const YEAR_1900 = Date.UTC(1900, 0);
const YEAR_2300 = Date.UTC(2300, 0);
const UNIT_EXPONENTS = { s: 0, ms: -3, us: -6, ns: -9 };
/** In seconds this is the year 2286, and in milliseconds April 1970. */
const SECONDS_BELOW = 1e10;
/** In seconds this is the year 5138, and in milliseconds 1973. */
const MILLISECONDS_FROM = 1e11;

function parseSeconds(text: string, clock: WallClock, policy: ColumnPolicy): Exact | undefined {
  const time = parseTime(text);
  if (!time) return undefined;
  const instant = clock.resolve(time);
  if (!instant) throw new ConversionError(`it is a time that ${clock.timezone} skips`);
  if (time.isWall) {
    const later = time.seconds - clock.offsetAt(time.seconds + SECONDS_PER_DAY);
    if (later !== instant.seconds && clock.wallAt(later) === time.seconds)
      policy.count('repeated local time taken as the first');
  }
  return epochTime(instant);
}

function guessUnit({ digits, exponent }: Exact, policy: ColumnPolicy): 's' | 'ms' {
  const size = Math.abs(Number(`${digits}e${exponent}`));
  if (size >= SECONDS_BELOW && size < MILLISECONDS_FROM)
    throw new ConversionError('it could be seconds or milliseconds, so the column needs a `unit`');
  const isSeconds = size < SECONDS_BELOW;
  policy.count(isSeconds ? 'taken as seconds' : 'taken as milliseconds');
  return isSeconds ? 's' : 'ms';
}

/** Reads any value that stands for a time, as seconds since 1970. */
function readSeconds(
  source: BsonView,
  type: Type,
  at: number,
  clock: WallClock,
  policy: ColumnPolicy,
): Exact {
  const { unit } = policy;
  const { view } = source;
  if (type === Type.Date) return { digits: view.getBigInt64(at, true), exponent: -3 };
  if (type === Type.ObjectId) return { digits: BigInt(view.getUint32(at, false)), exponent: 0 };
  if (type === Type.Timestamp) return { digits: BigInt(view.getUint32(at + 4, true)), exponent: 0 };
  if (type === Type.Bool) throw wrongType();
  if (type === Type.String) {
    const text = source.string(at).trim();
    const time = parseSeconds(text, clock, policy);
    if (time) return time;
    // Short digits, such as 20260101, are more likely a date in some other format than a time since 1970.
    if (!parseExact(text) || !(unit ?? /^\d{9,10}(\.\d+)?$|^\d{13}$/.test(text)))
      throw new ConversionError('it is not an ISO 8601 time');
  }
  const { digits, exponent } = readExact(source, type, at);
  return { digits, exponent: exponent + UNIT_EXPONENTS[unit ?? guessUnit({ digits, exponent }, policy)] };
}

export function dateTime(column: Extract<ColumnType, { kind: 'dateTime' }>, policy: ColumnPolicy): Encode {
  const { size, precision, timezone } = column;
  const clock = new WallClock(policy.timezone ?? timezone);
  const [from, before] =
    size === 4 ? [0, 2 ** 32 * 1000] : policy.wideDates ? [YEAR_0, YEAR_10000] : [YEAR_1900, YEAR_2300];
  const ticks = (time: number): bigint => (BigInt(time) * 10n ** BigInt(precision)) / 1000n;
  const limit = 2n ** 63n;
  const target: FixedPoint = {
    scale: precision,
    min: ticks(from) > -limit ? ticks(from) : -limit,
    max: (ticks(before) < limit ? ticks(before) : limit) - 1n,
    action: 'round',
    // Rounding down keeps a time within its second and its day.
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
    out.bigInteger(toFixedPoint(readSeconds(source, type, at, clock, policy), target, policy), size);
  };
}

/** A time fits a date if it is that day's midnight, or its start where the clocks skip midnight. */
export function date(size: 2 | 4, policy: ColumnPolicy): Encode {
  const clock = new WallClock(policy.timezone);
  const [first, last] =
    size === 2 ? [0, 65_535] : [YEAR_1900 / MILLISECONDS_PER_DAY, YEAR_2300 / MILLISECONDS_PER_DAY - 1];
  return (out, source, type, at) => {
    // As a double, a day's last nanosecond would be the next day's midnight.
    const { units, isExact } = rescale(readSeconds(source, type, at, clock, policy), 0, 'down');
    const second = Number(units);
    const time = second * 1000;
    const local = hasFourDigitYear(time) ? time + clock.offsetAt(second) * 1000 : time;
    const day = Math.floor(local / MILLISECONDS_PER_DAY);
    if (day < first || day > last) applyLossPolicy(policy, 'clamp', REASONS.outOfRange);
    else if (!isExact || (local !== day * MILLISECONDS_PER_DAY && second !== clock.startOfDay(day)))
      applyLossPolicy(policy, 'round', 'it has a time of day');
    out.integer(Math.min(Math.max(day, first), last), size);
  };
}
