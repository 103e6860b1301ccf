// MongoDB's order of values.
import type { FieldType } from '../../../src/plugin/index.js';
import { Type, TYPE_ALIASES } from '../../common/bson/view.js';
import { toInstant } from '../../common/time/times.js';
import {
  compareQuantities,
  parseQuantity,
  type Quantity,
  readQuantity,
  wholeQuantity,
} from '../bson/numbers.js';
import { isContainer, type Raw, readEntries, readString } from '../bson/raw.js';

/** A value, with the number or the milliseconds that it stands for if it came as typed text. */
export interface Ordered extends Raw {
  exact?: Quantity;
}

const RANKS =
  'minKey missing undefined null number string object array binData objectId bool date timestamp regex dbPointer javascript javascriptWithScope maxKey'.split(
    ' ',
  );

export const typeRank = ({ type }: Raw): number => RANKS.indexOf(TYPE_ALIASES[type]);

export const MISSING: Raw = { type: Type.Missing, bytes: Buffer.alloc(0) };

/** Reads text as the type that the schema gives its field. */
export function applySchemaType(value: Raw, type: FieldType | undefined): Ordered {
  if (value.type !== Type.String) return value;
  if (type === 'decimal' || type === 'uint64') {
    const exact = parseQuantity(readString(value));
    return exact === undefined ? value : { ...value, type: Type.Decimal128, exact };
  }
  const instant = (type === 'timestamp' || type === 'date') && toInstant(readString(value));
  if (!instant) return value;
  const bottom = 10n ** BigInt(instant.fraction.length);
  const top = (BigInt(instant.seconds) * bottom + BigInt(instant.fraction)) * 1000n;
  return { ...value, type: Type.Date, exact: { top, bottom } };
}

/** Gives the exact value of a number, or the milliseconds of a date. */
export function magnitude(value: Ordered): Quantity | undefined {
  if (value.exact !== undefined) return value.exact;
  return value.type === Type.Date ? wholeQuantity(value.bytes.readBigInt64LE()) : readQuantity(value);
}

function compareContainers(a: Raw, b: Raw): number {
  const [left, right] = [readEntries(a), readEntries(b)];
  for (const [index, [name, value]] of left.slice(0, right.length).entries()) {
    const [otherName, other] = right[index]!;
    const order =
      typeRank(value) - typeRank(other) ||
      Buffer.from(name).compare(Buffer.from(otherName)) ||
      compare(value, other);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

export function compare(a: Ordered, b: Ordered): number {
  if (a.type !== b.type && typeRank(a) !== typeRank(b)) return typeRank(a) - typeRank(b);
  const number = magnitude(a);
  if (number !== undefined) return compareQuantities(number, magnitude(b)!);
  if (isContainer(a)) return compareContainers(a, b);
  if (a.type === Type.Timestamp)
    return Math.sign(Number(a.bytes.readBigUInt64LE() - b.bytes.readBigUInt64LE()));
  if (a.type === Type.Binary && a.bytes.length !== b.bytes.length) return a.bytes.length - b.bytes.length;
  const start = TYPE_ALIASES[a.type] === 'string' ? 4 : 0;
  return a.bytes.compare(b.bytes, start, b.bytes.length, start);
}
