// Numbers of any kind into one of BSON's, with no digit lost unless that is allowed.
import { Decimal128, Double, Int32, Long } from 'bson';
import {
  type Exact,
  exactDouble,
  isSameNumber,
  parseExact,
  rescale,
} from '../../../common/convert/exact-number.js';
import { applyLossPolicy, type LossPolicy, ROUND, toWhole } from '../../../common/convert/loss.js';

export const INEXACT = 'it would have to be rounded';
const NOT_FINITE = /^(NaN|[+-]?Infinity)$/;

function exactOf(text: string): Exact {
  const exact = parseExact(text);
  if (!exact) throw new Error('it is not a finite number');
  return exact;
}

export function wholeNumber(
  text: string,
  bits: number,
  policy: LossPolicy,
  { remedy, rounding } = ROUND,
): bigint {
  const { units, isExact } = rescale(exactOf(text), 0, rounding);
  if (BigInt.asIntN(bits, units) !== units) throw new Error('it is out of range');
  if (!isExact) applyLossPolicy(policy, remedy, INEXACT);
  return units;
}

export const NUMBERS = {
  int32: (text: string, policy: LossPolicy): Int32 =>
    new Int32(Number(wholeNumber(text, 32, policy, toWhole(policy.onLoss)))),
  int64: (text: string, policy: LossPolicy): Long =>
    Long.fromBigInt(wholeNumber(text, 64, policy, toWhole(policy.onLoss))),

  /** A number fits a double if that double is written with the same digits. */
  double(text: string, policy: LossPolicy): Double {
    const value = Number(text);
    if (NOT_FINITE.test(text)) return new Double(value);
    const [given, kept] = [exactOf(text), exactDouble(value)];
    if (!kept) throw new Error('it is out of range');
    if (![kept, exactOf(String(value))].some((each) => isSameNumber(each, given)))
      applyLossPolicy(policy, 'round', INEXACT);
    return new Double(value);
  },

  decimal(text: string, policy: LossPolicy): Decimal128 {
    if (!NOT_FINITE.test(text)) exactOf(text);
    try {
      return Decimal128.fromString(text);
    } catch {
      applyLossPolicy(policy, 'round', INEXACT);
      return Decimal128.fromStringWithRounding(text);
    }
  },
};
