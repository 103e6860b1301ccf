// Arithmetic on exact decimal numbers.
import type { Exact } from '../../exact-number.js';

/** The number in units of ten to the `-scale`, rounded half away from zero. */
export function scaled({ digits, exponent }: Exact, scale: number): { units: bigint; isExact: boolean } {
  const shift = exponent + scale;
  if (shift >= 0) return { units: shift === 0 ? digits : digits * 10n ** BigInt(shift), isExact: true };
  const unit = 10n ** BigInt(-shift);
  const half = (digits < 0n ? -unit : unit) / 2n;
  return { units: (digits + half) / unit, isExact: digits % unit === 0n };
}

export function isSameNumber(a: Exact, b: Exact): boolean {
  const scale = -Math.min(a.exponent, b.exponent);
  return scaled(a, scale).units === scaled(b, scale).units;
}

/** Without an exponent, which MySQL would take for a double. */
export function decimalText({ digits, exponent }: Exact): string {
  if (exponent >= 0) return String(scaled({ digits, exponent }, 0).units);
  const text = String(digits < 0n ? -digits : digits).padStart(1 - exponent, '0');
  return `${digits < 0n ? '-' : ''}${text.slice(0, exponent)}.${text.slice(exponent)}`;
}

/** The shortest number that is this one as a 32-bit float. */
export function shortestFloat(value: number): number {
  const float = Math.fround(value);
  if (float === 0 || !Number.isFinite(float)) return float;
  for (let digits = 1; ; digits++) {
    const candidate = Number(float.toPrecision(digits));
    if (Math.fround(candidate) === float) return candidate;
  }
}
