import { type BsonView, Type } from '../../../../common/bson/view.js';
import {
  type Exact,
  exactDouble,
  isSameNumber,
  shortestFloat,
  stripTrailingZeros,
} from '../../../../common/convert/exact-number.js';
import { ConversionError, applyLossPolicy, ROUND, toWhole } from '../../../../common/convert/loss.js';
import { decimalSize } from '../../../sql/types.js';
import { type Encode, type Rules, wrongType } from '../encode.js';
import { exactOf, type FixedPoint, toUnits } from './exact.js';
import { formatDecimal, readSmallDecimal } from '../../../../common/bson/decimal.js';

/** Under 15 digits, a double and a decimal that divides back to it are the same number. */
const EXACT_IN_DOUBLE = 1e15;

/** An infinity as a number that is out of every column's range, so that it can be clamped. */
function beyondAll({ view }: BsonView, type: Type, at: number): Exact | undefined {
  const value = type === Type.Double ? view.getFloat64(at, true) : 0;
  return Math.abs(value) === Infinity ? { digits: BigInt(Math.sign(value)), exponent: 100 } : undefined;
}

function fixedPoint(size: number, target: FixedPoint, rules: Rules): Encode {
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
    else
      out.bigInteger(toUnits(beyondAll(source, type, at) ?? exactOf(source, type, at), target, rules), size);
  };
}

export function integer(size: number, signed: boolean, rules: Rules): Encode {
  const span = 1n << BigInt(8 * size);
  const min = signed ? -span / 2n : 0n;
  return fixedPoint(size, { scale: 0, min, max: min + span - 1n, ...toWhole(rules.onLoss) }, rules);
}

export function decimal(precision: number, scale: number, rules: Rules): Encode {
  const max = 10n ** BigInt(precision) - 1n;
  return fixedPoint(decimalSize(precision), { scale, min: -max, max, ...ROUND }, rules);
}

/** What a double holds and an `Exact` does not. */
const NOT_EXACT = /^(NaN|-?Infinity|-0(\.0+)?(E[+-]\d+)?)$/;

/** A number fits a double if that double is written with the same digits. */
function doubleOf(source: BsonView, type: Type, at: number, rules: Rules): number {
  if (type === Type.Double) return source.view.getFloat64(at, true);
  if (type === Type.Int32) return source.view.getInt32(at, true);
  if (type === Type.Int64 && Number.isSafeInteger(source.int64(at))) return source.int64(at);
  const text =
    type === Type.Decimal128 ? formatDecimal(source, at) : type === Type.String ? source.string(at) : '';
  if (NOT_EXACT.test(text)) return Number(text);

  const exact = exactOf(source, type, at);
  const value = Number(`${exact.digits}e${exact.exponent}`);
  if (!Number.isFinite(value)) {
    applyLossPolicy(rules, 'clamp', 'it is out of range');
    return Math.sign(value) * Number.MAX_VALUE;
  }
  if (!isSameNumber(exactDouble(value)!, exact))
    applyLossPolicy(rules, 'round', 'it would have to be rounded');
  return value;
}

export function float64(rules: Rules): Encode {
  return (out, source, type, at) => {
    out.float64(doubleOf(source, type, at, rules));
  };
}

const FLOAT32_MAX = 3.4028234663852886e38;

/** A number fits if it is the float's shortest text, as with 0.1: a query then shows the number that was sent. */
export function float32(rules: Rules): Encode {
  return (out, source, type, at) => {
    const value = doubleOf(source, type, at, rules);
    let single = Math.fround(value);
    if (Number.isFinite(value) && !Number.isFinite(single)) {
      applyLossPolicy(rules, 'clamp', 'it is out of range');
      single = Math.sign(value) * FLOAT32_MAX;
    } else if (!Object.is(single, value) && shortestFloat(single) !== value) {
      applyLossPolicy(rules, 'round', 'it would have to be rounded');
    }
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
    word < 0 ? stripTrailingZeros(exactOf(source, type, at)) : { digits: BigInt(word), exponent: 0 };
  if (exponent !== 0 || digits < 0n || digits > 1n) throw new ConversionError('it is neither 0 nor 1');
  out.byte(Number(digits));
};
