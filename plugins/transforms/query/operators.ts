// The query operators that look at a field. Mingo's own know no BSON types, and differ from MongoDB at arrays.
import type { FieldType } from '../../../src/plugin/index.js';
import { Type, TYPE_ALIASES } from '../../common/bson/view.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { canonicalText, isFinite, toRatio } from '../bson/numbers.js';
import { encode, isNull, type Raw, readItems, readString } from '../bson/raw.js';
import { compare, magnitude, MISSING, type Ordered, rankOf, typed } from './order.js';

export type Test = (value: Ordered) => boolean;

/** The field that an operator is given. */
export interface Subject {
  type: FieldType | undefined;
  /** Tests a document: whether a value of the field passes. */
  some(test: Test): Test;
  /** The same, but the items of an array count too. */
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

const not =
  (test: Test): Test =>
  (value) =>
    !test(value);
const isNumber = ({ type }: Raw): boolean => TYPE_ALIASES[type] === 'number';
const isNan = (value: Ordered): boolean => Number.isNaN(magnitude(value));

function listOf(operand: unknown, operator: string): unknown[] {
  if (!Array.isArray(operand)) throw new Error(`${operator} needs a list`);
  return operand;
}

/** A number without its fraction. */
function wholeOf(value: Ordered): bigint | undefined {
  const number = isNumber(value) ? magnitude(value)! : NaN;
  if (!isFinite(number)) return undefined;
  const { top, bottom } = toRatio(number);
  return top / bottom;
}

function countOf(operand: unknown, operator: string): bigint {
  const given = encode(operand);
  const count = wholeOf(given);
  if (count === undefined || count < 0n || canonicalText(magnitude(given)!) !== String(count))
    throw new Error(`${operator} needs a whole number of at least 0`);
  return count;
}

function ordering(operand: unknown, { type }: Subject, accept: (order: number) => boolean): Test {
  if (operand instanceof RegExp) throw new Error('a regular expression cannot be compared with; use $regex');
  const given = typed(encode(operand), type);
  if (isNull(given)) return (value) => accept(0) && (isNull(value) || value === MISSING);
  if (given.type === Type.MinKey || given.type === Type.MaxKey)
    return (value) => accept(compare(value, given));
  const bound = { ...given, exact: magnitude(given) };
  const rank = rankOf(bound);
  return (value) => rankOf(value) === rank && isNan(value) === isNan(bound) && accept(compare(value, bound));
}

function matching(operand: unknown, subject: Subject): Test {
  if (!(operand instanceof RegExp)) return ordering(operand, subject, (order) => order === 0);
  return (value) => TYPE_ALIASES[value.type] === 'string' && operand.test(readString(value));
}

type Operator = (operand: unknown, subject: Subject) => Test;

const comparison =
  (accept: (order: number) => boolean): Operator =>
  (operand, subject) =>
    subject.someItem(ordering(operand, subject, accept));

const $eq = comparison((order) => order === 0);

const $in: Operator = (operand, subject) => {
  const tests = listOf(operand, '$in or $nin').map((item) => {
    if (isPlain(item) && Object.keys(item)[0]?.startsWith('$'))
      throw new Error('$in cannot hold an operator');
    return matching(item, subject);
  });
  return subject.someItem((value) => tests.some((test) => test(value)));
};

const $elemMatch: Operator = (operand, subject) => {
  if (!isPlain(operand)) throw new Error('$elemMatch needs a condition');
  const test = subject.element(operand);
  return subject.some((value) => value.type === Type.Array && readItems(value).some(test));
};

const bits =
  (accept: (set: bigint, mask: bigint) => boolean): Operator =>
  (operand, subject) => {
    const positions = Array.isArray(operand)
      ? operand.map((bit) => countOf(bit, 'a bit position'))
      : undefined;
    if (positions?.some((bit) => bit > 63n)) throw new Error('a bit position must be from 0 to 63');
    const mask = positions?.reduce((all, bit) => all | (1n << bit), 0n) ?? countOf(operand, 'a bit mask');
    return subject.someItem((value) => {
      if (value.type === Type.Binary)
        return accept(
          BigInt(`0x0${Buffer.from(value.bytes.subarray(5, 13)).reverse().toString('hex')}`) & mask,
          mask,
        );
      const whole = wholeOf(value);
      const isInt64 =
        whole !== undefined && canonicalText(magnitude(value)!) === String(BigInt.asIntN(64, whole));
      return isInt64 && accept(whole & mask, mask);
    });
  };

export const OPERATORS: Record<string, Operator> = {
  $eq,
  $ne: (operand, subject) => not($eq(operand, subject)),
  $gt: comparison((order) => order > 0),
  $gte: comparison((order) => order >= 0),
  $lt: comparison((order) => order < 0),
  $lte: comparison((order) => order <= 0),
  $in,
  $nin: (operand, subject) => not($in(operand, subject)),
  $regex: (operand, subject) => subject.someItem(matching(operand, subject)),
  $elemMatch,
  $all(operand, subject) {
    const tests = listOf(operand, '$all').map((item) =>
      isPlain(item) && '$elemMatch' in item ? $elemMatch(item.$elemMatch, subject) : $in([item], subject),
    );
    return (document) => tests.length > 0 && tests.every((test) => test(document));
  },
  $exists(operand, subject) {
    const given = encode(operand);
    if (given.type !== Type.Bool && !isNumber(given)) throw new Error('$exists needs true or false');
    const exists = subject.some((value) => value !== MISSING);
    return operand === false || magnitude(given) === 0 ? not(exists) : exists;
  },
  $type(operand, subject) {
    const tests = [operand].flat().map((name): Test => {
      const type = TYPE_NAMES.get(name);
      if (!type) throw new Error(`$type knows no type ${JSON.stringify(name)}`);
      return name === 'number' ? isNumber : (value) => value.type === type;
    });
    return subject.someItem((value) => tests.some((test) => test(value)));
  },
  $size(operand, subject) {
    const size = Number(countOf(operand, '$size'));
    return subject.some((value) => value.type === Type.Array && readItems(value).length === size);
  },
  $mod(operand, subject) {
    const [divisor, remainder, ...more] = listOf(operand, '$mod').map((item) => wholeOf(encode(item)));
    if (!divisor || remainder === undefined || more.length > 0)
      throw new Error('$mod needs a divisor other than 0, and a remainder');
    return subject.someItem((value) => {
      const whole = wholeOf(value);
      return whole !== undefined && whole % divisor === remainder;
    });
  },
  $bitsAllSet: bits((set, mask) => set === mask),
  $bitsAnySet: bits((set) => set !== 0n),
  $bitsAllClear: bits((set) => set === 0n),
  $bitsAnyClear: bits((set, mask) => set !== mask),
};
