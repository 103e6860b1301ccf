// Turns ranges of the source's keys into conditions on the key's column, so that both sides select the same keys.
import type { KeyRange } from '../../../../src/plugin/index.js';
import { firstField } from '../../../common/bson/elements.js';
import { Type, TYPE_ALIASES, type Walker } from '../../../common/bson/view.js';
import { formatDecimal } from '../../../common/bson/decimal.js';
import { type Exact, formatUnits, rescale } from '../../../common/convert/exact-number.js';
import { decimalRange, integerRange } from '../../../common/convert/numbers.js';
import { decodeKey } from '../../../common/read/keys.js';
import { bytesLiteral, identifier, literal } from '../../sql/quote.js';
import { type ColumnType, parseType, withoutNullable } from '../../sql/types.js';
import { readExact } from '../encode/values/numbers.js';
import type { FieldColumn } from '../layout.js';

/** Gives the SQL condition for the rows in a range. */
export type KeyOrder = (range: KeyRange) => string;

/**
 * Gives the condition for the rows from a key on, true for all rows, or false for none. It must never select more rows
 * for a greater key, or a row would be in two ranges.
 */
type Comparison = (key: Walker) => string | boolean;

/** The order of BSON's types. A range can end at a key of a type that the stream has just gained, or has lost. */
const TYPE_ORDER = ['minKey', 'null', 'number', 'string', 'object', 'binData', 'objectId', 'bool', 'date'];
const UUID_SUBTYPE = 4;

function rankOf(alias: string): number {
  return TYPE_ORDER.includes(alias) ? TYPE_ORDER.indexOf(alias) : TYPE_ORDER.length;
}

function toDouble({ source, type, at }: Walker): number {
  if (type === Type.Double) return source.view.getFloat64(at, true);
  return Number(type === Type.Decimal128 ? formatDecimal(source, at) : readExact(source, type, at).digits);
}

/** The fewest units of `10^-scale` that are not below the number. */
function roundUp(number: Exact, scale: number): bigint {
  const { units, isExact } = rescale(number, scale, 'down');
  return isExact ? units : units + 1n;
}

/** For a column that counts units of `10^-scale`. A date is taken as its milliseconds. */
function compareUnits(
  column: string,
  scale: number,
  { min, max }: { min: bigint; max: bigint },
  constant: (units: bigint) => string,
): Comparison {
  return (key) => {
    const rough = toDouble(key);
    // NaN is the lowest number in the source.
    if (!Number.isFinite(rough)) return rough !== Infinity;
    const units = roundUp(readExact(key.source, key.type, key.at), scale);
    return units < min || (units <= max && `${column} >= ${constant(units)}`);
  };
}

function compareIntegers(column: string, size: number, signed: boolean): Comparison {
  const constant = (units: bigint): string => `to${signed ? '' : 'U'}Int${8 * size}('${units}')`;
  return compareUnits(column, 0, integerRange(8 * size, signed), constant);
}

function compareFloats(column: string, size: number): Comparison {
  return (key) => {
    const value = size === 4 ? Math.fround(toDouble(key)) : toDouble(key);
    const text = value.toExponential().replace('Infinity', 'inf');
    return Number.isNaN(value) || `${column} >= toFloat${8 * size}(${text})`;
  };
}

/** Whole numbers are compared exactly, since neighbours above 2^53 are the same double. */
function compareNumerals(column: string): Comparison {
  const asInteger = compareIntegers(`toInt128OrNull(${column})`, 16, true);
  return (key) => {
    const rough = toDouble(key);
    if (Number.isNaN(rough)) return true;
    // The server's parser is not exact, so it must read the key's text just as it reads the column's.
    const isDecimal = key.type === Type.Decimal128;
    const text = isDecimal ? formatDecimal(key.source, key.at) : String(rough);
    const asFloat = `toFloat64OrNull(${column}) >= toFloat64OrNull(${literal(text)})`;
    return `if(isNull(toInt128OrNull(${column})), ${asFloat}, ${String(asInteger(key))})`;
  };
}

function compareNumbers(column: string, type: ColumnType): Comparison | undefined {
  if (type.kind === 'integer') return compareIntegers(column, type.size, type.signed);
  if (type.kind === 'float') return compareFloats(column, type.size);
  if (type.kind === 'string') return compareNumerals(column);
  if (type.kind !== 'decimal') return undefined;
  const { precision, scale } = type;
  const constant = (units: bigint): string =>
    `CAST('${formatUnits(units, scale)}', 'Decimal(${precision}, ${scale})')`;
  return compareUnits(column, scale, decimalRange(precision), constant);
}

function compareDates(column: string, type: ColumnType): Comparison | undefined {
  if (type.kind !== 'dateTime') return undefined;
  const { size, precision } = type;
  const constant = (units: bigint): string =>
    size === 4 ? `toDateTime(${units})` : `reinterpret(toInt64('${units}'), 'DateTime64(${precision})')`;
  return compareUnits(column, precision - 3, integerRange(8 * size, size === 8), constant);
}

/** For keys of a fixed length, which a column holds as their own bytes or as text that sorts like those. */
function compareBytes(
  column: string,
  type: ColumnType,
  [rawSize, textSize]: [number, number],
  read: (key: Walker) => { raw: Buffer; text: string },
): Comparison | undefined {
  if (type.kind === 'fixedString' && type.size === rawSize)
    return (key) => `${column} >= toFixedString(${bytesLiteral(read(key).raw)}, ${rawSize})`;
  const holdsText = type.kind === 'string' || (type.kind === 'fixedString' && type.size >= textSize);
  return holdsText ? (key) => `${column} >= ${literal(read(key).text)}` : undefined;
}

function compareObjectIds(column: string, type: ColumnType): Comparison | undefined {
  return compareBytes(column, type, [12, 24], ({ source, at }) => {
    const raw = source.bytes.subarray(at, at + 12);
    return { raw, text: raw.toString('hex') };
  });
}

/** ClickHouse sorts its UUID type by the second half first, so no index can serve a range of such a column. */
function compareUuids(column: string, type: ColumnType): Comparison | undefined {
  if (type.kind === 'uuid') return compareUuids(`toString(${column})`, { kind: 'string' });
  const compare = compareBytes(column, type, [16, 36], ({ source, at }) => {
    const raw = source.bytes.subarray(at + 5, at + 21);
    return { raw, text: raw.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') };
  });
  if (!compare) return undefined;
  return (key) => {
    const { source, at } = key;
    // The source sorts binaries by their length and their subtype first.
    const distance = source.view.getInt32(at, true) - 16 || source.bytes[at + 4]! - UUID_SUBTYPE;
    return distance === 0 ? compare(key) : distance < 0;
  };
}

function compareStrings(column: string, type: ColumnType): Comparison | undefined {
  if (type.kind !== 'string') return undefined;
  return ({ source, at }) =>
    `${column} >= ${bytesLiteral(source.bytes.subarray(at + 4, at + 3 + source.view.getInt32(at, true)))}`;
}

const COMPARISONS: Partial<Record<string, (column: string, type: ColumnType) => Comparison | undefined>> = {
  number: compareNumbers,
  date: compareDates,
  objectId: compareObjectIds,
  binData: compareUuids,
  string: compareStrings,
};

/** The condition for the rows whose key is neither below nor above any other. Undefined if there can be none. */
function unorderedRows(column: string, declared: ColumnType, keyType: string): string | undefined {
  const { kind } = withoutNullable(declared);
  if (keyType === 'number' && kind === 'string') return `ifNull(isNaN(toFloat64OrNull(${column})), 1)`;
  if (kind === 'float') return `ifNull(isNaN(${column}), 1)`;
  return declared.kind === 'nullable' ? `isNull(${column})` : undefined;
}

/** `keyType` is the BSON type of the source's keys. Returns undefined if the column does not keep their order. */
export function keyOrder(field: FieldColumn, keyType: string): KeyOrder | undefined {
  const column = identifier(field.name);
  const declared = parseType(field.type);
  const type = withoutNullable(declared);
  const mayChangeKeys = type.kind !== 'string' && (field.spills || field.onLoss.length > 0);
  const compare = mayChangeKeys ? undefined : COMPARISONS[keyType]?.(column, type);
  if (!compare) return undefined;
  const unordered = unorderedRows(column, declared, keyType);

  function atLeast(text: string): string {
    const key = firstField(decodeKey(text));
    const distance = rankOf(TYPE_ALIASES[key.type]) - rankOf(keyType);
    const condition = distance === 0 ? compare!(key) : distance < 0;
    if (typeof condition === 'string') return `(${condition})`;
    return condition ? `(NOT ${unordered ?? '0'})` : '(1 = 0)';
  }

  return ({ from, before }) => {
    const below = before === undefined ? '1' : `NOT ${atLeast(before)}`;
    if (from !== undefined) return `${atLeast(from)} AND ${below}`;
    // The rows that have no place in the order belong to the first range.
    return unordered ? `(${unordered} OR ${below})` : below;
  };
}
