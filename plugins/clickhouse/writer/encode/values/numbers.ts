// Encoders for numbers. Each has a fast path in doubles, and leaves the other values to the shared exact conversion.
import { formatDecimal, readDecimal, readSmallDecimal } from '../../../../common/bson/decimal.js';
import { type BsonView, Type } from '../../../../common/bson/view.js';
import {
  type Exact,
  exactDouble,
  parseExact,
  stripTrailingZeros,
} from '../../../../common/convert/exact-number.js';
import { ConversionError, type LossPolicy } from '../../../../common/convert/loss.js';
import {
  decimalRange,
  type FixedPoint,
  type FloatType,
  integerRange,
  integerRounding,
  requireFinite,
  ROUND,
  toFixedPoint,
  toFloat,
} from '../../../../common/convert/numbers.js';
import { decimalSize } from '../../../sql/types.js';
import { type Encode, wrongType } from '../encode.js';

/** Below 15 digits, a double and a decimal that divides back to it are the same number. */
const EXACT_IN_DOUBLE = 1e15;
/** The values that a double holds and an `Exact` does not. */
const NOT_EXACT = /^(NaN|-?Infinity|-0(\.0+)?(E[+-]\d+)?)$/;
const FLOAT64: FloatType = { bits: 64, printings: ['wholeInFull'] };
const FLOAT32: FloatType = { bits: 32, printings: ['shortest'] };

/** Reads any value that stands for a finite number. A Date stands for its milliseconds. */
export function readExact(source: BsonView, type: Type, at: number): Exact {
  const { view } = source;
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
      return requireFinite(exactDouble(view.getFloat64(at, true)));
    case Type.Decimal128:
      return requireFinite(readDecimal(source, at));
    case Type.String:
      return requireFinite(parseExact(source.string(at).trim()));
    default:
      throw wrongType();
  }
}

/** Reads an infinite double as a number that is out of every column's range, so that it can be clamped. */
function readInfinity({ view }: BsonView, type: Type, at: number): Exact | undefined {
  const value = type === Type.Double ? view.getFloat64(at, true) : 0;
  return Math.abs(value) === Infinity ? { digits: BigInt(Math.sign(value)), exponent: 100 } : undefined;
}

function fixedPoint(size: number, target: FixedPoint, policy: LossPolicy): Encode {
  const factor = 10 ** target.scale;
  const min = Math.max(Number(target.min), Number.MIN_SAFE_INTEGER);
  const max = Math.min(Number(target.max), Number.MAX_SAFE_INTEGER);
  return (out, source, type, at) => {
    let units = NaN;
    if (type === Type.Int32) units = source.view.getInt32(at, true) * factor;
    else if (type === Type.Int64) units = source.int64(at) * factor;
    else if (type === Type.Decimal128) units = readSmallDecimal(source, at, target.scale);
    else if (type === Type.Double) {
      const value = source.view.getFloat64(at, true);
      const scaled = Math.round(value * factor);
      if (scaled / factor === value && Math.abs(scaled) < EXACT_IN_DOUBLE && target.scale <= 22)
        units = scaled;
    }
    if (units >= min && units <= max) out.integer(units, size);
    else {
      const exact = readInfinity(source, type, at) ?? readExact(source, type, at);
      out.bigInteger(toFixedPoint(exact, target, policy), size);
    }
  };
}

export function integer(size: number, signed: boolean, policy: LossPolicy): Encode {
  const target = { scale: 0, ...integerRange(8 * size, signed), ...integerRounding(policy) };
  return fixedPoint(size, target, policy);
}

export function decimal(precision: number, scale: number, policy: LossPolicy): Encode {
  return fixedPoint(decimalSize(precision), { scale, ...decimalRange(precision), ...ROUND }, policy);
}

function readDouble(source: BsonView, type: Type, at: number, policy: LossPolicy): number {
  if (type === Type.Double) return source.view.getFloat64(at, true);
  if (type === Type.Int32) return source.view.getInt32(at, true);
  if (type === Type.Int64 && Number.isSafeInteger(source.int64(at))) return source.int64(at);
  const text =
    type === Type.Decimal128 ? formatDecimal(source, at) : type === Type.String ? source.string(at) : '';
  if (NOT_EXACT.test(text)) return Number(text);
  const { digits, exponent } = readExact(source, type, at);
  return toFloat(`${digits}e${exponent}`, FLOAT64, policy);
}

export function float64(policy: LossPolicy): Encode {
  return (out, source, type, at) => {
    out.float64(readDouble(source, type, at, policy));
  };
}

export function float32(policy: LossPolicy): Encode {
  return (out, source, type, at) => {
    const value = readDouble(source, type, at, policy);
    const single = Object.is(Math.fround(value), value) ? value : toFloat(String(value), FLOAT32, policy);
    const start = out.claim(4);
    out.view.setFloat32(start, single, true);
  };
}

export const bool: Encode = (out, source, type, at) => {
  if (type === Type.Bool) {
    out.byte(source.bytes[at]!);
    return;
  }
  if (type === Type.Date || type === Type.Timestamp) throw wrongType();
  const word = type === Type.String ? ['false', 'true'].indexOf(source.string(at).toLowerCase()) : -1;
  const { digits, exponent } =
    word < 0 ? stripTrailingZeros(readExact(source, type, at)) : { digits: BigInt(word), exponent: 0 };
  if (exponent !== 0 || digits < 0n || digits > 1n) throw new ConversionError('it is neither 0 nor 1');
  out.byte(Number(digits));
};
