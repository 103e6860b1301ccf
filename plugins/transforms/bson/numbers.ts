// Numbers of any BSON type, and of any width, by their exact value.
import { Decimal128 } from 'bson';
import { Type } from '../../common/bson.js';
import type { Raw } from './raw.js';

export interface Ratio {
  top: bigint;
  /** Above 0. */
  bottom: bigint;
}

export type Exact = number | Ratio;

/** The exponent is bounded, so that the power of ten is. */
const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;

export function parseExact(text: string): Exact | undefined {
  if (/^(NaN|[+-]?Infinity)$/.test(text)) return Number(text);
  const [, sign, whole, fraction = '', exponent = '0'] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = BigInt(sign! + whole + fraction);
  const shift = Number(exponent) - fraction.length;
  const power = 10n ** BigInt(Math.abs(shift));
  return shift < 0 ? { top: digits, bottom: power } : { top: digits * power, bottom: 1n };
}

export function exactInteger(value: bigint): Exact {
  return Number.isSafeInteger(Number(value)) ? Number(value) : { top: value, bottom: 1n };
}

/** Undefined if it is no number. */
export function exactOf({ type, bytes }: Raw): Exact | undefined {
  if (type === Type.Int32) return bytes.readInt32LE();
  if (type === Type.Double) return bytes.readDoubleLE();
  if (type === Type.Int64) return exactInteger(bytes.readBigInt64LE());
  return type === Type.Decimal128 ? parseExact(new Decimal128(bytes).toString()) : undefined;
}

/** It must be finite. */
export function ratioOf(value: Exact): Ratio {
  if (typeof value !== 'number') return value;
  let bottom = 1n;
  for (; !Number.isInteger(value); bottom *= 2n) value *= 2;
  return { top: BigInt(value), bottom };
}

export const isFinite = (value: Exact): boolean => typeof value !== 'number' || Number.isFinite(value);

/** NaN is equal to itself and below all others, as in MongoDB. */
export function compareExact(a: Exact, b: Exact): number {
  if (typeof a === 'number' && typeof b === 'number')
    return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(b)) - Number(Number.isNaN(a));
  if (!isFinite(a)) return compareExact(a, 0);
  if (!isFinite(b)) return compareExact(0, b);
  const [x, y] = [ratioOf(a), ratioOf(b)];
  return Math.sign(Number(x.top * y.bottom - y.top * x.bottom));
}

/** The JavaScript number that prints as this decimal, if there is one. */
export function numberPrinting(text: string): number | undefined {
  const [exact, number] = [parseExact(text), Number(text)];
  return exact !== undefined && compareExact(exact, parseExact(String(number))!) === 0 ? number : undefined;
}

/** The same text for all numbers of one value. */
export function canonicalText(value: Exact): string {
  if (typeof value === 'number' && (Number.isSafeInteger(value) || !isFinite(value))) return String(value);
  const { top, bottom } = ratioOf(value);
  let [divisor, rest] = [bottom, top < 0n ? -top : top];
  while (rest > 0n) [divisor, rest] = [rest, divisor % rest];
  return divisor === bottom ? String(top / divisor) : `${top / divisor}/${bottom / divisor}`;
}
