import { formatSqlTime, YEAR_0, YEAR_10000 } from '../../../common/time/iso-time.js';
import { ConversionError, applyLossPolicy } from '../../../common/convert/loss.js';
import { parseTime } from '../../../common/time/times.js';
import { instantFromMilliseconds, type ParsedTime, SECONDS_PER_DAY } from '../../../../src/plugin/index.js';
import { isNumber } from '../../../common/bson/value-text.js';
import { sessionOffset } from '../../dialect.js';
import type { TypeOf } from '../../types.js';
import type { Rules } from './rules.js';

/** What the readers pass on as text, since it is no instant. The server takes it as it is, or refuses it. */
const SPECIAL =
  /^(-?infinity|(?=0000|\d{4}-00|\d{4}-\d\d-00)[\d-]{10}( [\d:.]+)?|[\d-]+( [\d:.+-]+)? BC|\d{5,}-\d\d-\d\d( [\d:.+-]+)?)$/;
const TIME_OF_DAY = /^(-?\d{1,3}:[0-5]\d)(?:(:[0-5]\d)(?:\.(\d+))?)?$/;

/** A whole number counts as epoch milliseconds. */
function momentOf(value: unknown, rules: Rules): ParsedTime {
  if (typeof value === 'string') {
    const isTyped = rules.from === 'timestamp' || rules.from === 'date';
    const moment = parseTime(value, isTyped ? undefined : rules.formats);
    if (!moment) throw new ConversionError('is not a time in ISO 8601 or any of `formats`');
    return moment;
  }
  const time = value instanceof Date ? value.getTime() : isNumber(value) ? Number(value.toString()) : NaN;
  if (!Number.isInteger(time)) throw new ConversionError('is not a time');
  if (time < YEAR_0 || time >= YEAR_10000) throw new ConversionError('is not within the years 0 to 9999');
  const { seconds, fraction } = instantFromMilliseconds(time);
  return { seconds, fraction, isWall: false };
}

function cut(fraction: string, scale: number, rules: Rules): string {
  if (fraction.length > scale)
    applyLossPolicy(rules, 'round', `has more than ${scale} digits after the second`);
  return fraction.slice(0, scale);
}

function textAt(seconds: number, fraction: string): string {
  if (seconds * 1000 < YEAR_0 || seconds * 1000 >= YEAR_10000)
    throw new ConversionError('is not within the years 0 to 9999');
  return formatSqlTime({ seconds, fraction });
}

const wallOf = ({ seconds, isWall }: ParsedTime, { clock }: Rules): number =>
  isWall ? seconds : clock.wallAt(seconds);
const isSpecial = (value: unknown): value is string => typeof value === 'string' && SPECIAL.test(value);

export function toTimestamp(
  value: unknown,
  type: TypeOf<'datetime' | 'instant' | 'time'>,
  rules: Rules,
): string {
  if (isSpecial(value)) return value;
  const { clock, dialect } = rules;
  const moment = momentOf(value, rules);
  const fraction = cut(moment.fraction, type.scale, rules);
  if (type.kind === 'datetime') {
    const wall = wallOf(moment, rules);
    if (!moment.isWall && clock.instantAt(wall) !== moment.seconds)
      rules.count('stored in an hour that the zone repeats');
    return textAt(wall, fraction);
  }
  const instant = moment.isWall ? clock.instantAt(moment.seconds) : moment.seconds;
  if (instant === undefined) throw new ConversionError(`is a time that ${clock.timezone} skips`);
  return textAt(instant + sessionOffset(dialect, clock), fraction) + dialect.utcSuffix;
}

export function toDate(value: unknown, rules: Rules): string {
  if (isSpecial(value)) return value;
  const moment = momentOf(value, rules);
  const wall = wallOf(moment, rules);
  if (wall % SECONDS_PER_DAY !== 0 || moment.fraction)
    applyLossPolicy(rules, 'round', `is not midnight in ${rules.clock.timezone}`);
  return textAt(wall, '').slice(0, 10);
}

export function toTime(value: unknown, type: TypeOf<'datetime' | 'instant' | 'time'>, rules: Rules): string {
  const [, clock, second = ':00', digits = ''] = (typeof value === 'string' && TIME_OF_DAY.exec(value)) || [];
  if (clock) return `${clock}${second}.${cut(digits.replace(/0+$/, ''), type.scale, rules) || '0'}`;
  const moment = momentOf(value, rules);
  const wall = wallOf(moment, rules);
  if (wall < 0 || wall >= SECONDS_PER_DAY) applyLossPolicy(rules, 'round', 'has a date');
  return textAt(wall, cut(moment.fraction, type.scale, rules)).slice(11);
}
