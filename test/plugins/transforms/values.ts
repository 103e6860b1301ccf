import {
  Binary,
  BSONRegExp,
  BSONSymbol,
  Code,
  Decimal128,
  Double,
  Long,
  MaxKey,
  MinKey,
  ObjectId,
  Timestamp,
  UUID,
} from 'bson';
import { Type } from '../../../plugins/common/bson/view.js';
import { encode, type Entry, rawDocument, rawString } from '../../../plugins/transforms/bson/raw.js';

export const decimal = (text: string) => Decimal128.fromString(text);
export const long = (text: string) => Long.fromString(text);

const ordinary = {
  int: 1,
  double: new Double(2),
  minusZero: new Double(-0),
  nan: NaN,
  long: long('3'),
  wideLong: long('9007199254740993'),
  decimal: decimal('1.50'),
  wideDecimal: decimal('1.000000000000000000000000000000001'),
  id: new ObjectId('0123456789abcdef01234567'),
  date: new Date(5),
  uuid: new UUID('01234567-89ab-4def-8123-456789abcdef'),
  bytes: new Binary(Buffer.from('ab'), 128),
  stamp: new Timestamp({ t: 1, i: 2 }),
  regex: new BSONRegExp('a b', 'x'),
  list: [new Double(1), 1, long('1'), null, [decimal('1.0')]],
  others: [new MinKey(), new MaxKey(), new Code('f', { a: 1 }), new BSONSymbol('s'), true],
};

/** Every type, and what a round trip through the BSON library's objects would change. */
const AWKWARD: Entry[] = [
  ...Object.entries(ordinary).map(([name, value]): Entry => [name, encode(value)]),
  ['years', rawDocument(['2026', '2025', '_bsontype'].map((name) => [name, encode(1)]))],
  ['reference', rawDocument(['note', '$id', '$ref'].map((name) => [name, rawString('a.b')]))],
  ['undefined', { type: Type.Undefined, bytes: Buffer.alloc(0) }],
  ['pointer', { type: Type.DbPointer, bytes: Buffer.concat([rawString('a').bytes, Buffer.alloc(12)]) }],
  ['farDate', { type: Type.Date, bytes: Buffer.from('ffffffffffffff7f', 'hex') }],
  ['notUtf8', { type: Type.String, bytes: Buffer.from('02000000ff00', 'hex') }],
  ['__proto__', encode({ a: 1 })],
];

/** The awkward fields, between a key and `last`. */
export const awkward = (last: object) =>
  rawDocument([
    ['_id', encode(1)],
    ...AWKWARD,
    ...Object.entries(last).map(([name, value]): Entry => [name, encode(value)]),
  ]).bytes;
