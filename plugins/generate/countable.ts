// Maps numbers, dates and times to whole counts of their smallest step. Random ranges and sequences then work on
// counts, whatever the type.
import { Double } from 'bson';
import {
  type Field,
  type Instant,
  instantFromMilliseconds,
  instantToMilliseconds,
  MILLISECONDS_PER_DAY,
  option,
} from '../../src/plugin/index.js';
import { integerValue, parseDecimal, parseUnits } from '../common/convert/from-text/numbers.js';
import { formatUnits } from '../common/convert/exact-number.js';
import { parseInstant } from '../common/convert/from-text/values.js';
import { ConversionError } from '../common/convert/loss.js';
import { formatTime, type TimeOptions, timestampValue } from '../common/time/times.js';

export interface Countable {
  /** Parses a value into a count of the type's smallest steps. */
  countOf: (text: string) => bigint;
  stepOf: (text: string) => bigint;
  defaultStep: string;
  /** Throws a `ConversionError` outside the type's range. */
  valueAt: (count: bigint) => unknown;
}

/** The digits after the point of a double, and of a decimal that has no `scale`. */
const DOUBLE_SCALE = 6;
const DECIMAL_SCALE = 2;

function numbers(scale: number, valueAt: Countable['valueAt']): Countable {
  const countOf = (text: string): bigint => parseUnits(text, scale);
  return { countOf, stepOf: countOf, defaultStep: '1', valueAt };
}

/** `unit` is in milliseconds. */
function times(
  unit: number,
  options: TimeOptions,
  defaultStep: string,
  valueAt: (time: Instant) => unknown,
): Countable {
  const units = (milliseconds: number | undefined): bigint => {
    if (milliseconds === undefined) throw new ConversionError('is not a duration, such as 1s or 1d');
    if (milliseconds % unit !== 0) throw new ConversionError("is finer than the column's type");
    return BigInt(milliseconds / unit);
  };
  return {
    countOf: (text) => units(instantToMilliseconds(parseInstant(text, options))),
    stepOf: (text) => units(option.duration.safeParse(text).data),
    defaultStep,
    valueAt(count) {
      const time = Number(count) * unit;
      if (!(new Date(time).getUTCFullYear() <= 9999)) throw new ConversionError('is after the year 9999');
      return valueAt(instantFromMilliseconds(time));
    },
  };
}

export function asCountable(field: Field, options: TimeOptions): Countable | undefined {
  const { type } = field;
  const { formats } = options;
  switch (type) {
    case 'int32':
    case 'int64':
    case 'uint64':
      return numbers(0, (count) => integerValue(count, type));
    case 'string':
      return numbers(0, String);
    case 'double':
      return numbers(DOUBLE_SCALE, (count) => new Double(Number(formatUnits(count, DOUBLE_SCALE))));
    case 'decimal': {
      const { scale = DECIMAL_SCALE } = field;
      return numbers(scale, (count) => parseDecimal(formatUnits(count, scale), field));
    }
    case 'timestamp': {
      const { scale = 3 } = field;
      return times(10 ** Math.max(0, 3 - scale), options, '1s', (time) => timestampValue(time, scale));
    }
    case 'date':
      return times(MILLISECONDS_PER_DAY, { formats }, '1d', (time) => formatTime(time, 'yyyy-MM-dd'));
    default:
      return undefined;
  }
}
