// Numbers of any kind into one of BSON's, with no digit lost unless that is allowed.
import { isDeepStrictEqual } from 'node:util';
import { Decimal128, Double, Int32, Long } from 'bson';
import { type Exact, exactDouble, parseExact, trimmed } from '../../common/exact-number.js';

/** Returns only if the value may be rounded. */
export type Round = () => void;

const NOT_FINITE = /^(NaN|[+-]?Infinity)$/;

function exactOf(text: string): Exact {
  const exact = parseExact(text);
  if (!exact) throw new Error('it is not a finite number');
  return trimmed(exact);
}

/** Rounds half away from zero. */
export function wholeNumber(text: string, bits: number, round: Round): bigint {
  const { digits, exponent } = exactOf(text);
  const power = 10n ** BigInt(Math.abs(exponent));
  const whole = exponent < 0 ? digits / power + (2n * (digits % power)) / power : digits * power;
  if (BigInt.asIntN(bits, whole) !== whole) throw new Error('it is out of range');
  if (exponent < 0) round();
  return whole;
}

export const NUMBERS = {
  int32: (text: string, round: Round): Int32 => new Int32(Number(wholeNumber(text, 32, round))),
  int64: (text: string, round: Round): Long => Long.fromBigInt(wholeNumber(text, 64, round)),

  /** A number fits a double if that double is written with the same digits. */
  double(text: string, round: Round): Double {
    const value = Number(text);
    if (NOT_FINITE.test(text)) return new Double(value);
    const [given, kept] = [exactOf(text), exactDouble(value)];
    if (!kept) throw new Error('it is out of range');
    if (![kept, exactOf(String(value))].some((each) => isDeepStrictEqual(trimmed(each), given))) round();
    return new Double(value);
  },

  decimal(text: string, round: Round): Decimal128 {
    if (!NOT_FINITE.test(text)) exactOf(text);
    try {
      return Decimal128.fromString(text);
    } catch {
      round();
      return Decimal128.fromStringWithRounding(text);
    }
  },
};
