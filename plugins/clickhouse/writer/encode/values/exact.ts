// Numbers without rounding: the slow and general path behind the encoders' fast ones.
import { type BsonView, Type } from '../../../../common/bson/view.js';
import { readDecimal } from '../../../../common/bson/decimal.js';
import { type Exact, exactDouble, parseExact, rescale } from '../../../../common/convert/exact-number.js';
import type { Shortening } from '../../../../common/convert/loss.js';
import { ConversionError, applyLossPolicy } from '../../../../common/convert/loss.js';
import { type Rules, wrongType } from '../encode.js';

/** Any value that stands for a finite number. A Date stands for its milliseconds. */
export function exactOf(source: BsonView, type: Type, at: number): Exact {
  const { view } = source;
  let exact: Exact | undefined;
  switch (type) {
    case Type.Int32:
      return { digits: BigInt(view.getInt32(at, true)), exponent: 0 };
    case Type.Int64:
    case Type.Date:
      return { digits: view.getBigInt64(at, true), exponent: 0 };
    case Type.Timestamp:
      return { digits: view.getBigUint64(at, true), exponent: 0 };
    case Type.Bool:
      return { digits: BigInt(view.getUint8(at)), exponent: 0 };
    case Type.Double:
      exact = exactDouble(view.getFloat64(at, true));
      break;
    case Type.Decimal128:
      exact = readDecimal(source, at);
      break;
    case Type.String:
      exact = parseExact(source.string(at).trim());
      break;
    default:
      throw wrongType();
  }
  if (!exact) throw new ConversionError('it is not a finite number');
  return exact;
}

/** A whole number of units of `10^-scale`, between two limits. */
export interface FixedPoint extends Shortening {
  scale: number;
  min: bigint;
  max: bigint;
}

/** The number in the column's units. Losing digits or leaving the range needs the policy's leave. */
export function toUnits(
  exact: Exact,
  { scale, min, max, remedy, rounding }: FixedPoint,
  rules: Rules,
): bigint {
  const { units, isExact } = rescale(exact, scale, rounding);
  if (units < min || units > max) {
    applyLossPolicy(rules, 'clamp', 'it is out of range');
    return units < min ? min : max;
  }
  if (!isExact) applyLossPolicy(rules, remedy, 'it would have to be rounded');
  return units;
}
