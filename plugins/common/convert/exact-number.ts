// Decimal numbers of any length.
import type { Instant } from '../../../src/plugin/index.js';

/** `digits * 10^exponent`. */
export interface Exact {
  digits: bigint;
  exponent: number;
}

const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
/** The most characters in a numeral. Computing with longer ones is slow. */
export const MAX_NUMERAL = 2000;

export function parseExact(text: string, maxLength = MAX_NUMERAL): Exact | undefined {
  if (text.length > maxLength) return undefined;
  const [, sign, whole, fraction = '', exponent = '0'] = NUMERAL.exec(text) ?? [];
  if (whole === undefined) return undefined;
  return {
    digits: BigInt(`${sign === '-' ? '-' : ''}${whole}${fraction}`),
    exponent: Number(exponent) - fraction.length,
  };
}

/** A fraction is taken as its shortest decimal, so 19.99 is exactly 19.99. Undefined if it is not finite. */
export function exactDouble(value: number): Exact | undefined {
  return Number.isInteger(value) ? { digits: BigInt(value), exponent: 0 } : parseExact(String(value));
}

/** The time since 1970, in units of `10^-scale` seconds. */
export function epochTime({ seconds, fraction }: Instant, scale = 0): Exact {
  return {
    digits: BigInt(seconds) * 10n ** BigInt(fraction.length) + BigInt(fraction),
    exponent: scale - fraction.length,
  };
}

/** The same number without trailing zeros, so that equal numbers have equal parts. */
export function stripTrailingZeros({ digits, exponent }: Exact): Exact {
  if (digits === 0n) return { digits, exponent: 0 };
  for (; digits % 10n === 0n; digits /= 10n) exponent++;
  return { digits, exponent };
}

/** `nearest` takes a half away from zero, and `down` goes towards minus infinity. */
export type Rounding = 'nearest' | 'down' | 'towardsZero';

/** The number in units of `10^-scale`. */
export function rescale(
  { digits, exponent }: Exact,
  scale: number,
  rounding: Rounding = 'nearest',
): { units: bigint; isExact: boolean } {
  const shift = exponent + scale;
  if (shift >= 0) return { units: shift === 0 ? digits : digits * 10n ** BigInt(shift), isExact: true };
  const unit = 10n ** BigInt(-shift);
  const rest = digits % unit;
  const carry = rounding === 'nearest' ? (2n * rest) / unit : rounding === 'down' && rest < 0n ? -1n : 0n;
  return { units: digits / unit + carry, isExact: rest === 0n };
}

/** In plain digits, without an exponent. */
export function formatExact({ digits, exponent }: Exact): string {
  if (exponent >= 0) return String(rescale({ digits, exponent }, 0).units);
  const text = String(digits < 0n ? -digits : digits).padStart(1 - exponent, '0');
  return `${digits < 0n ? '-' : ''}${text.slice(0, exponent)}.${text.slice(exponent)}`;
}

/** The reverse of `rescale`, in plain digits. */
export function formatUnits(units: bigint, scale: number): string {
  return formatExact({ digits: units, exponent: -scale });
}

/** The number with the fewest digits that gives the same 32-bit float. */
export function shortestFloat(value: number): number {
  const float = Math.fround(value);
  if (float === 0 || !Number.isFinite(float)) return float;
  for (let digits = 1; ; digits++) {
    const candidate = Number(float.toPrecision(digits));
    if (Math.fround(candidate) === float) return candidate;
  }
}
