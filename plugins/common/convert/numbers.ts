// Fits numbers into a column's type. No digit is lost unless the loss policy allows it.
import { type DoublePrinting, fitsDouble } from '../../../src/plugin/index.js';
import { type Exact, rescale, type Rounding, shortestFloat } from './exact-number.js';
import { applyLossPolicy, ConversionError, type LossAction, type LossPolicy } from './loss.js';

export const NOT_FINITE = /^(NaN|[+-]?Infinity)$/;

/** The default reasons for a rejection. */
export const REASONS = { outOfRange: 'it is out of range', inexact: 'it would have to be rounded' };

const MAX_FLOAT = { 32: 3.4028234663852886e38, 64: Number.MAX_VALUE };

/** Both limits are in the range. */
export interface NumberRange {
  min: bigint;
  max: bigint;
}

export function integerRange(bits: number, signed = true): NumberRange {
  const span = 1n << BigInt(bits);
  const min = signed ? -span / 2n : 0n;
  return { min, max: min + span - 1n };
}

export function decimalRange(precision: number): NumberRange {
  const max = 10n ** BigInt(precision) - 1n;
  return { min: -max, max };
}

/** PostgreSQL allows a scale that is negative, or above the precision. This gives a size that has neither. */
export function plainDecimalSize(precision: number, scale = 0): { precision: number; scale: number } {
  return { precision: Math.max(precision - Math.min(scale, 0), scale), scale: Math.max(scale, 0) };
}

export const isInRange = (units: bigint, { min, max }: NumberRange): boolean => units >= min && units <= max;

/** How a number loses digits, and the action that must allow it. */
interface RoundingRule {
  action: LossAction;
  rounding: Rounding;
}

export const ROUND: RoundingRule = { action: 'round', rounding: 'nearest' };

/** `truncate` applies only to integers, so a job can truncate those and still round its decimals and times. */
export function integerRounding({ onLoss }: LossPolicy): RoundingRule {
  return onLoss?.includes('truncate') ? { action: 'truncate', rounding: 'towardsZero' } : ROUND;
}

export function requireFinite(exact: Exact | undefined): Exact {
  if (!exact) throw new ConversionError('it is not a finite number');
  return exact;
}

/** The number in units of `10^-scale`. */
export function roundToScale(
  exact: Exact,
  scale: number,
  policy: LossPolicy,
  { action, rounding } = ROUND,
): bigint {
  const { units, isExact } = rescale(exact, scale, rounding);
  if (isExact) return units;
  applyLossPolicy(
    policy,
    action,
    scale === 0 ? 'is not a whole number' : `has more than ${scale} digits after the point`,
  );
  return units;
}

export function clamp(
  units: bigint,
  range: NumberRange,
  policy: LossPolicy,
  reason = REASONS.outOfRange,
): bigint {
  if (isInRange(units, range)) return units;
  applyLossPolicy(policy, 'clamp', reason);
  return units < range.min ? range.min : range.max;
}

/** An integer, a decimal or a time: a whole number of units of `10^-scale`, within a range. */
export interface FixedPoint extends NumberRange, RoundingRule {
  scale: number;
}

/** Rounds and clamps in one step. A number that is clamped does not also count as rounded. */
export function toFixedPoint(exact: Exact, target: FixedPoint, policy: LossPolicy): bigint {
  const { units, isExact } = rescale(exact, target.scale, target.rounding);
  if (!isExact && isInRange(units, target)) applyLossPolicy(policy, target.action, REASONS.inexact);
  return clamp(units, target, policy);
}

export interface FloatType {
  bits: 32 | 64;
  /** A number fits if the float, printed in one of these ways, has the same digits. */
  printings: readonly DoublePrinting[];
}

/** The float that is nearest to a valid numeral. A 32-bit float also fits if it prints as the numeral, as 0.1 does. */
export function toFloat(
  numeral: string,
  { bits, printings }: FloatType,
  policy: LossPolicy,
  reasons = REASONS,
): number {
  const double = Number(numeral);
  const float = bits === 32 ? Math.fround(double) : double;
  if (!Number.isFinite(float)) {
    applyLossPolicy(policy, 'clamp', reasons.outOfRange);
    return Math.sign(float) * MAX_FLOAT[bits];
  }
  const fits = fitsDouble(numeral, printings) && (float === double || shortestFloat(float) === double);
  if (!fits) applyLossPolicy(policy, 'round', reasons.inexact);
  return float;
}
