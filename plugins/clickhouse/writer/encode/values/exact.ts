// Numbers without rounding: the slow and general path behind the encoders' fast ones.
import { type BsonView, Type } from '../../../../common/bson/view.js';
import { type Exact, exactDouble, parseExact, scaled } from '../../../../common/convert/exact-number.js';
import type { Shortening } from '../../../../common/convert/loss.js';
import { ConversionError, applyLossPolicy } from '../../../../common/convert/loss.js';
import { type Rules, wrongType } from '../encode.js';

export const DECIMAL_BIAS = 6176;

/** Undefined for NaN and the infinities. */
export function decimalOf({ view }: BsonView, at: number): Exact | undefined {
  const high = view.getUint32(at + 12, true);
  if (((high >>> 27) & 0xf) === 0xf) return undefined;
  const magnitude =
    (BigInt.asUintN(49, view.getBigUint64(at + 8, true)) << 64n) | view.getBigUint64(at, true);
  // The standard reads a coefficient above 34 digits as zero.
  if (((high >>> 29) & 3) === 3 || magnitude >= 10n ** 34n) return { digits: 0n, exponent: 0 };
  return { digits: high >>> 31 ? -magnitude : magnitude, exponent: ((high >>> 17) & 0x3fff) - DECIMAL_BIAS };
}

/** A Decimal128 times `10^scale`, if that is a safe integer reached without BigInt. Otherwise NaN. */
export function smallDecimal({ view }: BsonView, at: number, scale: number): number {
  const high = view.getUint32(at + 12, true);
  const shift = ((high >>> 17) & 0x3fff) - DECIMAL_BIAS + scale;
  const isSmall = (high & 0x1ffff) === 0 && view.getUint32(at + 8, true) === 0 && ((high >>> 29) & 3) !== 3;
  if (!isSmall || shift < 0 || shift > 15) return NaN;
  const magnitude = (view.getUint32(at + 4, true) * 0x1_0000_0000 + view.getUint32(at, true)) * 10 ** shift;
  return high >>> 31 ? -magnitude : magnitude;
}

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
      exact = decimalOf(source, at);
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
  const { units, isExact } = scaled(exact, scale, rounding);
  if (units < min || units > max) {
    applyLossPolicy(rules, 'clamp', 'it is out of range');
    return units < min ? min : max;
  }
  if (!isExact) applyLossPolicy(rules, remedy, 'it would have to be rounded');
  return units;
}
