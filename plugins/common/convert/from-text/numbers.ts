// Parses text into BSON numbers. Each function throws a `ConversionError` rather than lose a digit.
import { Decimal128, Double, Int32, Long } from 'bson';
import { type Field, fitsDouble, narrowestNumberType } from '../../../../src/plugin/index.js';
import { DECIMAL128_DIGITS } from '../../bson/decimal.js';
import { type Exact, formatUnits, MAX_NUMERAL, parseExact, stripTrailingZeros } from '../exact-number.js';
import { ConversionError, type LossPolicy } from '../loss.js';
import { decimalRange, integerRange, isInRange, roundToScale } from '../numbers.js';

const INTEGER_RANGES = { int32: integerRange(32), int64: integerRange(64), uint64: integerRange(64, false) };
const NO_LOSS: LossPolicy = { count: () => undefined };

function parseNumeral(text: string): Exact {
  const exact = parseExact(text);
  if (exact) return exact;
  throw new ConversionError(
    text.length > MAX_NUMERAL ? `is longer than a number's ${MAX_NUMERAL} characters` : 'is not a number',
  );
}

/** The number in units of `10^-scale`. */
export function parseUnits(text: string, scale = 0): bigint {
  return roundToScale(parseNumeral(text), scale, NO_LOSS);
}

/** BSON has no unsigned integers, so a uint64 is a Decimal128. */
export function integerValue(value: bigint, type: keyof typeof INTEGER_RANGES): Int32 | Long | Decimal128 {
  if (!isInRange(value, INTEGER_RANGES[type])) throw new ConversionError(`is out of the range of ${type}`);
  if (type === 'uint64') return new Decimal128(String(value));
  return type === 'int32' ? new Int32(Number(value)) : Long.fromBigInt(value);
}

export function parseDouble(text: string): Double {
  const [, sign = '', word] = /^([+-]?)(nan|inf(?:inity)?)$/i.exec(text) ?? [];
  if (word) return new Double(word.toLowerCase() === 'nan' ? NaN : Number(`${sign}Infinity`));
  const value = Number(text);
  // `Number` also takes text that is not a decimal number, such as 0x10.
  if (!Number.isFinite(value) || text !== String(value)) parseNumeral(text);
  if (!fitsDouble(text))
    throw new ConversionError('has more digits than a double holds; use the type decimal');
  return new Double(value);
}

/** Returns text, unless the field's precision is within the 34 digits of a Decimal128. */
export function parseDecimal(text: string, { precision, scale }: Field): Decimal128 | string {
  const places =
    scale ??
    Math.max(0, -stripTrailingZeros(parseNumeral(text)).exponent, /\.(\d+)$/.exec(text)?.[1]?.length ?? 0);
  const units = parseUnits(text, places);
  if (precision !== undefined && !isInRange(units, decimalRange(precision)))
    throw new ConversionError(`has more than ${precision - places} digits before the point`);
  const plain = formatUnits(units, places);
  return precision !== undefined && precision <= DECIMAL128_DIGITS ? new Decimal128(plain) : plain;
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

/** Returns the narrowest type that holds the number. Only a double has a negative zero. */
export function parseJsonNumber(text: string): Int32 | Long | Double | Decimal128 {
  // An integer is parsed first, which limits its length.
  const integer = /^-?\d+$/.test(text) ? parseUnits(text) : undefined;
  const type = text === '-0' ? 'double' : narrowestNumberType(text);
  if (type === 'double') return new Double(Number(text));
  return type === 'decimal' ? parseDecimal128(text) : integerValue(integer!, type);
}
