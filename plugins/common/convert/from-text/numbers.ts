// Numbers from text, with no digit lost.
import { Decimal128, Double, Int32, Long } from 'bson';
import { type Field, fitsDouble } from '../../../../src/plugin/index.js';
import {
  type Exact,
  formatUnits,
  MAX_NUMERAL,
  parseExact,
  rescale,
  stripTrailingZeros,
} from '../exact-number.js';
import { ConversionError } from '../loss.js';

const INTEGER_RANGES = {
  int32: [-(2n ** 31n), 2n ** 31n],
  int64: [-(2n ** 63n), 2n ** 63n],
  uint64: [0n, 2n ** 64n],
} as const;

export type IntegerType = keyof typeof INTEGER_RANGES;

function exactOf(text: string): Exact {
  const exact = parseExact(text);
  if (exact) return exact;
  throw new ConversionError(
    text.length > MAX_NUMERAL ? `is longer than a number's ${MAX_NUMERAL} characters` : 'is not a number',
  );
}

/** The number in units of ten to the minus `scale`. */
export function parseUnits(text: string, scale = 0): bigint {
  const { units, isExact } = rescale(exactOf(text), scale);
  if (isExact) return units;
  throw new ConversionError(
    scale === 0 ? 'is not a whole number' : `has more than ${scale} digits after the point`,
  );
}

const fits = (value: bigint, type: IntegerType): boolean =>
  value >= INTEGER_RANGES[type][0] && value < INTEGER_RANGES[type][1];

export function integerValue(value: bigint, type: IntegerType): Int32 | Long | Decimal128 {
  if (!fits(value, type)) throw new ConversionError(`is out of the range of ${type}`);
  if (type === 'uint64') return new Decimal128(String(value));
  return type === 'int32' ? new Int32(Number(value)) : Long.fromBigInt(value);
}

export function parseDouble(text: string): Double {
  const [, sign = '', word] = /^([+-]?)(nan|inf(?:inity)?)$/i.exec(text) ?? [];
  if (word) return new Double(word.toLowerCase() === 'nan' ? NaN : Number(`${sign}Infinity`));
  const value = Number(text);
  // Text that is no decimal number, such as 0x10, is refused for that reason.
  if (!Number.isFinite(value) || text !== String(value)) exactOf(text);
  if (!fitsDouble(text))
    throw new ConversionError('has more digits than a double holds; use the type decimal');
  return new Double(value);
}

export function parseDecimal(text: string, { precision, scale }: Field): Decimal128 | string {
  const places =
    scale ??
    Math.max(0, -stripTrailingZeros(exactOf(text)).exponent, /\.(\d+)$/.exec(text)?.[1]?.length ?? 0);
  const units = parseUnits(text, places);
  if (precision !== undefined && String(units).replace('-', '').length > precision)
    throw new ConversionError(`has more than ${precision - places} digits before the point`);
  const plain = formatUnits(units, places);
  return precision !== undefined && precision <= 34 ? new Decimal128(plain) : plain;
}

export function parseDecimal128(text: string): Decimal128 {
  try {
    return new Decimal128(text);
  } catch {
    throw new ConversionError(
      'is not a number of at most 34 digits; a column of the type decimal takes more',
    );
  }
}

/** A JSON number, in the first of Int32, Int64, Double and Decimal128 that holds it. */
export function parseJsonNumber(text: string): Int32 | Long | Double | Decimal128 {
  if (!/^-?\d+$/.test(text) || text === '-0')
    return fitsDouble(text) ? new Double(Number(text)) : parseDecimal128(text);
  const value = parseUnits(text);
  const type = (['int32', 'int64'] as const).find((each) => fits(value, each));
  return type ? integerValue(value, type) : parseDecimal128(text);
}
