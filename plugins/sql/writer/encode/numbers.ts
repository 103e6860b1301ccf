import { Double, Int32, Long } from 'bson';
import {
  type Exact,
  formatExact,
  isSameNumber,
  parseExact,
  rescale,
  shortestFloat,
} from '../../../common/convert/exact-number.js';
import { ConversionError, applyLossPolicy, ROUND, toWhole } from '../../../common/convert/loss.js';
import { formatValue, isNumber } from '../../../common/bson/value-text.js';
import { parseIsoTime } from '../../../common/time/iso-time.js';
import type { TypeOf } from '../../types.js';
import type { Rules } from './rules.js';

const SPECIAL = /^(NaN|[+-]?Infinity)$/;
const GREATEST = { 32: 3.4028234663852886e38, 64: Number.MAX_VALUE };

/** A time counts as its epoch milliseconds, and a double as its shortest decimal. */
function numberText(value: unknown, { from }: Rules): string {
  if (typeof value === 'boolean' || value instanceof Date) return String(Number(value));
  if (isNumber(value)) return formatValue(value)!;
  if (typeof value !== 'string') throw new ConversionError('is not a number');
  const time = from === 'timestamp' && parseIsoTime(value);
  if (!time) return value;
  const digits = BigInt(time.seconds) * 10n ** BigInt(time.fraction.length) + BigInt(time.fraction);
  return formatExact({ digits, exponent: 3 - time.fraction.length });
}

function decimalOf(text: string): Exact {
  const decimal = parseExact(text);
  if (!decimal) throw new ConversionError(SPECIAL.test(text) ? 'is not a finite number' : 'is not a number');
  return decimal;
}

function rounded(text: string, scale: number, rules: Rules, { remedy, rounding } = ROUND): bigint {
  const { units, isExact } = rescale(decimalOf(text), scale, rounding);
  if (!isExact)
    applyLossPolicy(
      rules,
      remedy,
      scale === 0 ? 'is not a whole number' : `has more than ${scale} digits after the point`,
    );
  return units;
}

function clamped(units: bigint, min: bigint, max: bigint, rules: Rules): bigint {
  if (units >= min && units <= max) return units;
  applyLossPolicy(rules, 'clamp', "is out of the column's range");
  return units < min ? min : max;
}

export function toInteger(value: unknown, type: TypeOf<'integer'>, rules: Rules): string {
  // Most are whole and in range already, which a double can tell.
  const plain =
    value instanceof Int32 ? value.value : value instanceof Long && isNumber(value) ? value.toNumber() : NaN;
  if (Number.isSafeInteger(plain) && plain >= Number(type.min) && plain <= Number(type.max))
    return String(plain);
  const [min, max] = [BigInt(type.min), BigInt(type.max)];
  const units = rounded(numberText(value, rules), 0, rules, toWhole(rules.onLoss));
  return String(units === 0n && type.takesZero ? 0 : clamped(units, min, max, rules));
}

export function toDecimal(value: unknown, type: TypeOf<'decimal'>, rules: Rules): string {
  const text = numberText(value, rules);
  if (type.hasSpecials && SPECIAL.test(text)) return text;
  const { precision, scale = 0 } = type;
  if (precision === undefined) return /^-?\d+(\.\d+)?$/.test(text) ? text : formatExact(decimalOf(text));
  const max = 10n ** BigInt(precision) - 1n;
  return formatExact({ digits: clamped(rounded(text, scale, rules), -max, max, rules), exponent: -scale });
}

/** Whether a float of that size would read back as the same number. */
export function fitsFloat(text: string, bits: 32 | 64): boolean {
  const double = Number(text);
  const readings = bits === 64 ? [double] : [Math.fround(double), shortestFloat(double)];
  return readings.some(
    (each) =>
      String(each) === text ||
      (Number.isFinite(each) && isSameNumber(decimalOf(String(each)), decimalOf(text))),
  );
}

export function toFloat(value: unknown, type: TypeOf<'float'>, rules: Rules): string {
  const isPlainDouble = value instanceof Double && value.value !== 0 && Number.isFinite(value.value);
  if (isPlainDouble && type.bits === 64 && type.scale === undefined) return String(value.value);
  let text = numberText(value, rules);
  if (type.hasSpecials && SPECIAL.test(text)) return text;
  decimalOf(text);
  if (type.scale !== undefined)
    text = formatExact({ digits: rounded(text, type.scale, rules), exponent: -type.scale });
  const stored = type.bits === 32 ? Math.fround(Number(text)) : Number(text);
  if (!Number.isFinite(stored)) {
    applyLossPolicy(rules, 'clamp', "is out of the column's range");
    return String(Math.sign(stored) * GREATEST[type.bits]);
  }
  if (!fitsFloat(text, type.bits))
    applyLossPolicy(rules, 'round', `has more digits than a ${type.bits}-bit float`);
  return Object.is(stored, -0) ? '-0e0' : String(stored);
}

export function toBoolean(value: unknown, rules: Rules): string {
  if (typeof value === 'string' && /^(true|false)$/i.test(value)) return value.length === 4 ? '1' : '0';
  const isPlain = typeof value === 'boolean' || typeof value === 'string' || isNumber(value);
  const decimal = isPlain && parseExact(numberText(value, rules));
  if (!decimal) throw new ConversionError('is not true or false');
  if (decimal.digits === 0n) return '0';
  if (!isSameNumber(decimal, { digits: 1n, exponent: 0 }))
    applyLossPolicy(rules, 'clamp', 'is neither 0 nor 1');
  return '1';
}
