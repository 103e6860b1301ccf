import * as bson from 'bson';
import fc from 'fast-check';

const bytes = (length: number) => fc.uint8Array({ minLength: length, maxLength: length });
const text = fc.string({ unit: 'binary', maxLength: 8 });
const plain = fc.stringMatching(/^[a-c .`'"\\é北]{1,3}$/);
const uint32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const exponent = fc.oneof(fc.integer({ min: -12, max: 2 }), fc.integer({ min: -6000, max: 6000 }));

/** One generator for each BSON type that the `bson` package can write. */
export const SCALARS: Record<string, fc.Arbitrary<unknown>> = {
  double: fc.double().map((value) => new bson.Double(value)),
  int: fc.integer().map((value) => new bson.Int32(value)),
  long: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((value) => bson.Long.fromBigInt(value)),
  decimal: fc
    .tuple(fc.oneof(fc.bigInt(-9999n, 9999n), fc.bigInt(1n - 10n ** 34n, 10n ** 34n - 1n)), exponent)
    .map(([digits, power]) => bson.Decimal128.fromString(`${digits}E${power}`)),
  string: text,
  bool: fc.boolean(),
  null: fc.constant(null),
  date: fc.oneof(
    fc.date({ noInvalidDate: true }),
    fc.date({ min: new Date(-7e13), max: new Date(3e14), noInvalidDate: true }),
  ),
  objectId: bytes(12).map((id) => new bson.ObjectId(id)),
  uuid: bytes(16).map((id) => new bson.UUID(id)),
  binary: fc
    .tuple(fc.uint8Array(), fc.constantFrom(0, 2, 3, 128))
    .map(([data, subtype]) => new bson.Binary(data, subtype)),
  timestamp: fc.record({ t: uint32, i: uint32 }).map((parts) => new bson.Timestamp(parts)),
  regex: plain.map((pattern) => new bson.BSONRegExp(pattern, 'im')),
  symbol: text.map((value) => new bson.BSONSymbol(value)),
  code: text.map((value) => new bson.Code(value)),
  scoped: text.map((value) => new bson.Code(value, { x: value })),
  limit: fc.constantFrom(new bson.MinKey(), new bson.MaxKey()),
};

export const { value: anyValue } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    { weight: 3, arbitrary: fc.oneof(...Object.values(SCALARS)) },
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(plain, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

export const anyDocument = fc.dictionary(plain, anyValue, { maxKeys: 6, noNullPrototype: true });

/** Extended JSON text as values. Relaxed text tells a double from an integer by its point, which JSON.parse drops. */
export function parseExtended(json: string): unknown {
  const typed = json.replace(/"(?:[^"\\]|\\.)*"|(-?\d+[.e][\d.e+-]*)/g, (token, double?: string) =>
    double ? `{"$numberDouble":"${double}"}` : token,
  );
  return bson.EJSON.parse(typed, { relaxed: false });
}

/** Canonical Extended JSON, but for the width of integers, which the relaxed form does not keep. */
export function canonical(value: unknown): unknown {
  return JSON.parse(
    bson.EJSON.stringify(value, { relaxed: false }).replaceAll('"$numberInt"', '"$numberLong"'),
  );
}
