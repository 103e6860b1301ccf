// The query operators that test a field. Mingo's own operators do not know BSON's types, and treat arrays differently
// from MongoDB.
import { type FieldType, fitsInteger } from '../../../src/plugin/index.js';
import { Type, TYPE_ALIASES } from '../../common/bson/view.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { canonicalText, isFinite, toRatio } from '../bson/numbers.js';
import { encode, isNull, type Raw, readItems, readString } from '../bson/raw.js';
import { compare, magnitude, MISSING, type Ordered, typeRank, applySchemaType } from './order.js';

export type Test = (value: Ordered) => boolean;

/** The field that an operator is given. */
export interface QueriedField {
  type: FieldType | undefined;
  /** Gives a test of a document, which passes if any value of the field passes `test`. */
  some(test: Test): Test;
  /** Like `some`, but it also tests the items of an array. */
  someItem(test: Test): Test;
  /** Compiles the condition of `$elemMatch`. */
  element(condition: Record<string, unknown>): Test;
}

const TYPE_NAMES = new Map<unknown, number>([
  ...Object.entries(TYPE_ALIASES).map(([type, alias]) => [alias, Number(type)] as const),
  ...Object.values(Type).map((type) => [type === Type.MinKey ? -1 : type, type] as const),
  ['string', Type.String],
  ['symbol', Type.Symbol],
  ['double', Type.Double],
  ['int', Type.Int32],
  ['long', Type.Int64],
  ['decimal', Type.Decimal128],
]);

function not(test: Test): Test {
  return (value) => !test(value);
}

const isNumber = ({ type }: Raw): boolean => TYPE_ALIASES[type] === 'number';
const isNan = (value: Ordered): boolean => Number.isNaN(magnitude(value));

function requireList(operand: unknown, operator: string): unknown[] {
  if (!Array.isArray(operand)) throw new Error(`${operator} needs a list`);
  return operand;
}

/** A number without its fraction. */
function wholePart(value: Ordered): bigint | undefined {
  const number = isNumber(value) ? magnitude(value)! : NaN;
  if (!isFinite(number)) return undefined;
  const { top, bottom } = toRatio(number);
  return top / bottom;
}

/** Gives the value of a number that has no fraction. */
function exactInteger(value: Ordered): bigint | undefined {
  const whole = wholePart(value);
  return whole !== undefined && canonicalText(magnitude(value)!) === String(whole) ? whole : undefined;
}

function requireCount(operand: unknown, operator: string): bigint {
  const count = exactInteger(encode(operand));
  if (count === undefined || count < 0n) throw new Error(`${operator} needs a whole number of at least 0`);
  return count;
}

function ordering(operand: unknown, { type }: QueriedField, accept: (order: number) => boolean): Test {
  if (operand instanceof RegExp) throw new Error('a regular expression cannot be compared with; use $regex');
  const given = applySchemaType(encode(operand), type);
  if (isNull(given)) return (value) => accept(0) && (isNull(value) || value === MISSING);
  if (given.type === Type.MinKey || given.type === Type.MaxKey)
    return (value) => accept(compare(value, given));
  const bound = { ...given, exact: magnitude(given) };
  const rank = typeRank(bound);
  return (value) =>
    typeRank(value) === rank && isNan(value) === isNan(bound) && accept(compare(value, bound));
}

function matching(operand: unknown, field: QueriedField): Test {
  if (!(operand instanceof RegExp)) return ordering(operand, field, (order) => order === 0);
  return (value) => TYPE_ALIASES[value.type] === 'string' && operand.test(readString(value));
}

type Operator = (operand: unknown, field: QueriedField) => Test;

function comparison(accept: (order: number) => boolean): Operator {
  return (operand, field) => field.someItem(ordering(operand, field, accept));
}

const $eq = comparison((order) => order === 0);

const $in: Operator = (operand, field) => {
  const tests = requireList(operand, '$in or $nin').map((item) => {
    if (isPlain(item) && Object.keys(item)[0]?.startsWith('$'))
      throw new Error('$in cannot hold an operator');
    return matching(item, field);
  });
  return field.someItem((value) => tests.some((test) => test(value)));
};

const $elemMatch: Operator = (operand, field) => {
  if (!isPlain(operand)) throw new Error('$elemMatch needs a condition');
  const test = field.element(operand);
  return field.some((value) => value.type === Type.Array && readItems(value).some(test));
};

/** `operand` is a mask, or a list of bit positions. */
function parseBitMask(operand: unknown): bigint {
  if (!Array.isArray(operand)) return requireCount(operand, 'a bit mask');
  const positions = operand.map((bit) => requireCount(bit, 'a bit position'));
  if (positions.some((bit) => bit > 63n)) throw new Error('a bit position must be from 0 to 63');
  return positions.reduce((all, bit) => all | (1n << bit), 0n);
}

/** Gives the first 64 bits of binary data, or a number that fits into 64 bits. */
function readBits(value: Ordered): bigint | undefined {
  if (value.type === Type.Binary) return Buffer.concat([value.bytes.subarray(5)], 8).readBigUInt64LE();
  const whole = exactInteger(value);
  return whole !== undefined && fitsInteger(whole, 64) ? whole : undefined;
}

function bits(accept: (set: bigint, mask: bigint) => boolean): Operator {
  return (operand, field) => {
    const mask = parseBitMask(operand);
    return field.someItem((value) => {
      const all = readBits(value);
      return all !== undefined && accept(all & mask, mask);
    });
  };
}

export const OPERATORS: Record<string, Operator> = {
  $eq,
  $ne: (operand, field) => not($eq(operand, field)),
  $gt: comparison((order) => order > 0),
  $gte: comparison((order) => order >= 0),
  $lt: comparison((order) => order < 0),
  $lte: comparison((order) => order <= 0),
  $in,
  $nin: (operand, field) => not($in(operand, field)),
  $regex: (operand, field) => field.someItem(matching(operand, field)),
  $elemMatch,
  $all(operand, field) {
    const tests = requireList(operand, '$all').map((item) =>
      isPlain(item) && '$elemMatch' in item ? $elemMatch(item.$elemMatch, field) : $in([item], field),
    );
    return (document) => tests.length > 0 && tests.every((test) => test(document));
  },
  $exists(operand, field) {
    const given = encode(operand);
    if (given.type !== Type.Bool && !isNumber(given)) throw new Error('$exists needs true or false');
    const exists = field.some((value) => value !== MISSING);
    return operand === false || magnitude(given) === 0 ? not(exists) : exists;
  },
  $type(operand, field) {
    const tests = [operand].flat().map((name): Test => {
      const type = TYPE_NAMES.get(name);
      if (!type) throw new Error(`$type knows no type ${JSON.stringify(name)}`);
      return name === 'number' ? isNumber : (value) => value.type === type;
    });
    return field.someItem((value) => tests.some((test) => test(value)));
  },
  $size(operand, field) {
    const size = Number(requireCount(operand, '$size'));
    return field.some((value) => value.type === Type.Array && readItems(value).length === size);
  },
  $mod(operand, field) {
    const [divisor, remainder, ...more] = requireList(operand, '$mod').map((item) => wholePart(encode(item)));
    if (!divisor || remainder === undefined || more.length > 0)
      throw new Error('$mod needs a divisor other than 0, and a remainder');
    return field.someItem((value) => {
      const whole = wholePart(value);
      return whole !== undefined && whole % divisor === remainder;
    });
  },
  $bitsAllSet: bits((set, mask) => set === mask),
  $bitsAnySet: bits((set) => set !== 0n),
  $bitsAllClear: bits((set) => set === 0n),
  $bitsAnyClear: bits((set, mask) => set !== mask),
};
