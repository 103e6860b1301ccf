// Compares numbers of any BSON type by their exact value. That value is a ratio, since a double is a binary fraction.

import { fitsDouble } from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';
import { parseExact } from '../../common/convert/exact-number.js';
import { NOT_FINITE } from '../../common/convert/numbers.js';
import { decimalText, type Raw } from './raw.js';

interface Ratio {
  top: bigint;
  /** Above 0. */
  bottom: bigint;
}

export type Quantity = number | Ratio;

export function parseQuantity(text: string): Quantity | undefined {
  if (NOT_FINITE.test(text)) return Number(text);
  const decimal = parseExact(text, Infinity);
  if (!decimal) return undefined;
  const { digits, exponent } = decimal;
  const power = 10n ** BigInt(Math.abs(exponent));
  return exponent < 0 ? { top: digits, bottom: power } : { top: digits * power, bottom: 1n };
}

export function wholeQuantity(value: bigint): Quantity {
  return Number.isSafeInteger(Number(value)) ? Number(value) : { top: value, bottom: 1n };
}

/** Undefined for a value that is not a number. */
export function readQuantity(value: Raw): Quantity | undefined {
  const { type, bytes } = value;
  if (type === Type.Int32) return bytes.readInt32LE();
  if (type === Type.Double) return bytes.readDoubleLE();
  if (type === Type.Int64) return wholeQuantity(bytes.readBigInt64LE());
  return type === Type.Decimal128 ? parseQuantity(decimalText(value)) : undefined;
}

/** The value must be finite. */
export function toRatio(value: Quantity): Ratio {
  if (typeof value !== 'number') return value;
  let bottom = 1n;
  for (; !Number.isInteger(value); bottom *= 2n) value *= 2;
  return { top: BigInt(value), bottom };
}

export const isFinite = (value: Quantity): boolean => typeof value !== 'number' || Number.isFinite(value);

/** NaN is equal to itself and below all others, as in MongoDB. */
export function compareQuantities(a: Quantity, b: Quantity): number {
  if (typeof a === 'number' && typeof b === 'number')
    return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(b)) - Number(Number.isNaN(a));
  if (!isFinite(a)) return compareQuantities(a, 0);
  if (!isFinite(b)) return compareQuantities(0, b);
  const [x, y] = [toRatio(a), toRatio(b)];
  return Math.sign(Number(x.top * y.bottom - y.top * x.bottom));
}

/** The JavaScript number that prints as this valid numeral, if there is one. */
export function toExactNumber(text: string): number | undefined {
  return NOT_FINITE.test(text) || fitsDouble(text, ['shortest']) ? Number(text) : undefined;
}

/** The same text for all numbers of one value. */
export function canonicalText(value: Quantity): string {
  if (typeof value === 'number' && (Number.isSafeInteger(value) || !isFinite(value))) return String(value);
  const { top, bottom } = toRatio(value);
  let [divisor, rest] = [bottom, top < 0n ? -top : top];
  while (rest > 0n) [divisor, rest] = [rest, divisor % rest];
  return divisor === bottom ? String(top / divisor) : `${top / divisor}/${bottom / divisor}`;
}
