import { Double, Int32, Long } from 'bson';
import { fitsDouble } from '../../../src/plugin/index.js';
import { formatValue, isNumber } from '../../common/bson/value-text.js';
import {
  epochTime,
  type Exact,
  formatExact,
  formatUnits,
  parseExact,
  stripTrailingZeros,
} from '../../common/convert/exact-number.js';
import { applyLossPolicy, ConversionError } from '../../common/convert/loss.js';
import {
  clamp,
  decimalRange,
  integerRounding,
  NOT_FINITE,
  roundToScale,
  toFloat,
} from '../../common/convert/numbers.js';
import { parseIsoTime } from '../../common/time/iso-time.js';
import type { TypeOf } from '../types.js';
import type { ColumnPolicy } from './policy.js';

const OUT_OF_RANGE = "is out of the column's range";

/** A time becomes its milliseconds since 1970, and a double its shortest decimal. */
function toNumeral(value: unknown, { from }: ColumnPolicy): string {
  if (typeof value === 'boolean' || value instanceof Date) return String(Number(value));
  if (isNumber(value)) return formatValue(value)!;
  if (typeof value !== 'string') throw new ConversionError('is not a number');
  const time = from === 'timestamp' && parseIsoTime(value);
  return time ? formatExact(epochTime(time, 3)) : value;
}

function parseNumeral(text: string): Exact {
  const exact = parseExact(text);
  if (!exact) throw new ConversionError(NOT_FINITE.test(text) ? 'is not a finite number' : 'is not a number');
  return exact;
}

export function toInteger(value: unknown, type: TypeOf<'integer'>, policy: ColumnPolicy): string {
  // The fast path: most values are integers that are in range, and need no BigInt.
  const plain =
    value instanceof Int32 ? value.value : value instanceof Long && isNumber(value) ? value.toNumber() : NaN;
  if (Number.isSafeInteger(plain) && plain >= Number(type.min) && plain <= Number(type.max))
    return String(plain);
  const units = roundToScale(parseNumeral(toNumeral(value, policy)), 0, policy, integerRounding(policy));
  if (units === 0n && type.takesZero) return '0';
  return String(clamp(units, { min: BigInt(type.min), max: BigInt(type.max) }, policy, OUT_OF_RANGE));
}

export function toDecimal(value: unknown, type: TypeOf<'decimal'>, policy: ColumnPolicy): string {
  const text = toNumeral(value, policy);
  if (type.hasSpecials && NOT_FINITE.test(text)) return text;
  const { precision, scale = 0 } = type;
  if (precision === undefined) return /^-?\d+(\.\d+)?$/.test(text) ? text : formatExact(parseNumeral(text));
  const units = roundToScale(parseNumeral(text), scale, policy);
  return formatUnits(clamp(units, decimalRange(precision), policy, OUT_OF_RANGE), scale);
}

export function toSqlFloat(value: unknown, type: TypeOf<'float'>, policy: ColumnPolicy): string {
  const { bits, scale, hasSpecials } = type;
  const isPlainDouble = value instanceof Double && value.value !== 0 && Number.isFinite(value.value);
  if (isPlainDouble && bits === 64 && scale === undefined) return String(value.value);
  const text = toNumeral(value, policy);
  if (hasSpecials && NOT_FINITE.test(text)) return text;
  const exact = parseNumeral(text);
  const numeral = scale === undefined ? text : formatUnits(roundToScale(exact, scale, policy), scale);
  const reasons = { outOfRange: OUT_OF_RANGE, inexact: `has more digits than a ${bits}-bit float` };
  const float = toFloat(numeral, { bits, printings: ['shortest'] }, policy, reasons);
  return Object.is(float, -0) ? '-0e0' : String(float);
}

export function toBoolean(value: unknown, policy: ColumnPolicy): string {
  if (typeof value === 'string' && /^(true|false)$/i.test(value)) return value.length === 4 ? '1' : '0';
  const isPlain = typeof value === 'boolean' || typeof value === 'string' || isNumber(value);
  const exact = isPlain && parseExact(toNumeral(value, policy));
  if (!exact) throw new ConversionError('is not true or false');
  const { digits, exponent } = stripTrailingZeros(exact);
  if (digits === 0n) return '0';
  if (digits !== 1n || exponent !== 0) applyLossPolicy(policy, 'clamp', 'is neither 0 nor 1');
  return '1';
}

/** Whether a JSON column that holds only 64-bit integers and doubles would change the number. */
export function isRoundedInJson(numeral: string): boolean {
  if (!Number.isFinite(Number(numeral))) return true;
  const { digits } = parseNumeral(numeral);
  const isInteger = /^-?\d{1,20}$/.test(numeral) && digits >= -(2n ** 63n) && digits < 2n ** 64n;
  return !isInteger && !fitsDouble(numeral, ['shortest']);
}
