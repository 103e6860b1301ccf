// Reads BSON's Decimal128 from its bytes.
import { Decimal128 } from 'bson';
import type { Exact } from '../convert/exact-number.js';
import type { BsonView } from './view.js';

/** A Decimal128 stores its exponent plus this number. */
export const DECIMAL_BIAS = 6176;
/** A decimal column with more digits than this is read as text. */
export const DECIMAL128_DIGITS = 34;

/** Undefined for NaN and the infinities. */
export function readDecimal({ view }: BsonView, at: number): Exact | undefined {
  const high = view.getUint32(at + 12, true);
  if (((high >>> 27) & 0xf) === 0xf) return undefined;
  const magnitude =
    (BigInt.asUintN(49, view.getBigUint64(at + 8, true)) << 64n) | view.getBigUint64(at, true);
  // The standard reads a coefficient above 34 digits as zero.
  if (((high >>> 29) & 3) === 3 || magnitude >= 10n ** 34n) return { digits: 0n, exponent: 0 };
  return { digits: high >>> 31 ? -magnitude : magnitude, exponent: ((high >>> 17) & 0x3fff) - DECIMAL_BIAS };
}

/** The value times `10^scale`, without BigInt. It may be NaN, and is exact only if it is a safe integer. */
export function readSmallDecimal({ view }: BsonView, at: number, scale: number): number {
  const high = view.getUint32(at + 12, true);
  const shift = ((high >>> 17) & 0x3fff) - DECIMAL_BIAS + scale;
  const isSmall = (high & 0x1ffff) === 0 && view.getUint32(at + 8, true) === 0 && ((high >>> 29) & 3) !== 3;
  if (!isSmall || shift < 0 || shift > 15) return NaN;
  const magnitude = (view.getUint32(at + 4, true) * 0x1_0000_0000 + view.getUint32(at, true)) * 10 ** shift;
  return high >>> 31 ? -magnitude : magnitude;
}

export function formatDecimal(source: BsonView, at: number): string {
  return new Decimal128(source.bytes.subarray(at, at + 16)).toString();
}
