// Turns a key as a person types it into the BSON keys that it may mean. Text does not tell its type: 42 may be a number
// or a string, and 24 hexadecimal digits an ObjectId or a string. These are pure functions.
import { Decimal128, deserialize, type Document, Double, EJSON, Int32, Long, ObjectId, UUID } from 'bson';
import { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import { isObject } from '../../plugin/helpers/json.js';
import { formatList, truncate } from '../../plugin/helpers/text.js';
import type { StreamInfo } from '../../plugin/reader.js';
import { type FieldType, typeAt } from '../../plugin/shape.js';

/** A key as it was typed. `place` says where, such as `--id` or `keys.txt:3`. */
export interface TypedKey {
  text: string;
  place: string;
}

/** One of the keys that a text may mean. */
export interface Reading {
  /** A BSON document of the key fields. */
  key: Buffer;
  /** The name of its type, as in `StreamInfo.keyTypes`. */
  type: string;
  /** False if the text names another type. Such a reading is not erased, but may share its row with one that is. */
  isMeant: boolean;
}

type KeyShape = Pick<StreamInfo, 'key' | 'keyTypes' | 'schema'>;

const INTEGER = /^(0|-?[1-9]\d*)$/;
const FRACTION = /^-?(0|[1-9]\d*)\.\d+$/;

function parseInteger(text: string): Int32 | Long | Decimal128 {
  const value = BigInt(text);
  if (BigInt.asIntN(32, value) === value) return new Int32(Number(value));
  return BigInt.asIntN(64, value) === value ? Long.fromBigInt(value) : Decimal128.fromString(text);
}

/** Each gives the values of its type that a text can stand for. The likelier types come first. */
const PARSERS: Record<string, (text: string) => unknown[]> = {
  objectId: (text) => (/^[\da-f]{24}$/i.test(text) ? [ObjectId.createFromHexString(text)] : []),
  number: (text) => {
    if (text.length > 34) return [];
    if (INTEGER.test(text)) return [parseInteger(text)];
    return FRACTION.test(text) ? [new Double(Number(text)), Decimal128.fromString(text)] : [];
  },
  binData: (text) => (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text) ? [new UUID(text)] : []),
  date: (text) =>
    /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text) && !isNaN(Date.parse(text)) ? [new Date(text)] : [],
  string: (text) => [text],
};

/** The BSON type in which a field of a schema travels. The other fields travel as text. */
const SCHEMA_TYPES: Partial<Record<FieldType, string>> = {
  int32: 'number',
  int64: 'number',
  uint64: 'number',
  double: 'number',
  decimal: 'number',
  uuid: 'binData',
};

/** How mongosh and mongoexport print a value, such as `ObjectId("…")`. */
const CONSTRUCTOR = /^(?:new )?(\w+)\(\s*(["']?)(.*?)\2\s*\)$/;
const CONSTRUCTORS = new Map([
  ['ObjectId', 'objectId'],
  ['UUID', 'binData'],
  ['ISODate', 'date'],
  ...['Int32', 'Long', 'Double', 'Decimal128', 'NumberInt', 'NumberLong', 'NumberDecimal'].map(
    (name) => [name, 'number'] as const,
  ),
]);

/** The type and the text of a value that one of the `PARSERS` can give. */
function describeValue(value: unknown): { type: string; text: string } | undefined {
  if (typeof value === 'string') return { type: 'string', text: value };
  if (value instanceof ObjectId) return { type: 'objectId', text: value.toHexString() };
  if (value instanceof UUID) return { type: 'binData', text: value.toHexString() };
  if (value instanceof Date) return { type: 'date', text: value.toJSON() };
  const isNumber =
    typeof value === 'number' ||
    [Int32, Long, Double, Decimal128].some((kind) => value?.constructor === kind);
  return isNumber
    ? { type: 'number', text: String(value).replace(/(\.\d*[1-9])0+$|\.0+$/, '$1') }
    : undefined;
}

/** JSON.parse would round an integer above 2^53, and that would be the key of another document. */
export function keepingLongIntegers(json: string): string {
  return json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*/gi, (token) =>
    /^-?\d{16,19}$/.test(token) ? `{"$numberLong":"${token}"}` : token,
  );
}

export function invalidKey({ text, place }: TypedKey, reason: string, fix: string): SyncError {
  return SyncError.refused(`${place}: ${truncate(text)} ${reason}.`, fix);
}

function parseJson(given: TypedKey): unknown {
  try {
    return EJSON.parse(keepingLongIntegers(given.text), { relaxed: false });
  } catch {
    throw invalidKey(
      given,
      'is no valid Extended JSON',
      'Write it like {"$oid": "…"}. If it is a text key, write it as a JSON string, in double quotes.',
    );
  }
}

/** `type` is the one that the text has named, if it has. */
function readText(text: string, type: string | undefined, shape: KeyShape): Reading[] {
  const field = shape.key[0]!;
  const declared = typeAt(shape, field);
  const only = declared === 'any' || declared === 'absent' ? undefined : (SCHEMA_TYPES[declared] ?? 'string');
  // Quotes may also come from a CSV file. So they name a type only where the keys have several.
  const meant = type === 'string' && (shape.keyTypes?.length ?? 0) < 2 ? undefined : type;
  const readings = Object.entries(PARSERS)
    .filter(([name]) => name === (only ?? name))
    .flatMap(([name, parse]) =>
      parse(text).map((value) => ({
        key: encode({ [field]: value }),
        type: name,
        isMeant: name === (meant ?? name),
      })),
    );
  return readings.some(({ isMeant }) => isMeant) ? readings : [];
}

const encode = (key: Document): Buffer => Buffer.from(Batch.encode(key));

/** The keys of a stream that the text may mean. It is empty if no key of that stream can be written so. */
export function readKey(given: TypedKey, shape: KeyShape): Reading[] {
  const { text } = given;
  const { key } = shape;
  if (!/^["{]/.test(text)) {
    const [, name = '', , inner = ''] = CONSTRUCTOR.exec(text) ?? [];
    const type = CONSTRUCTORS.get(name);
    return key.length === 1 ? readText(type ? inner : text, type, shape) : [];
  }

  const parsed = parseJson(given);
  // A whole document, as mongoexport writes it, has the key among its fields.
  const hasKeyFields = isObject(parsed) && key.every((field) => Object.hasOwn(parsed, field));
  const values = hasKeyFields ? key.map((field): unknown => parsed[field]) : [parsed];
  if (values.length !== key.length) return [];
  const scalar = key.length === 1 ? describeValue(values[0]) : undefined;
  if (scalar) return readText(scalar.text, scalar.type, shape);
  const exact = encode(Object.fromEntries(key.map((field, index) => [field, values[index]])));
  return [{ key: exact, type: otherType(values[0]), isMeant: true }];
}

function otherType(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'boolean') return 'bool';
  const { _bsontype: name = 'object' } = value as { _bsontype?: string };
  return name === 'Binary' ? 'binData' : name.toLowerCase();
}

/** Text that is the same for two keys if the source takes them for one, as it does with 1 and 1.0. */
export function comparableKey(key: Buffer): string {
  const values: unknown[] = Object.values(
    deserialize(key, { promoteValues: false, validation: { utf8: false } }),
  );
  return JSON.stringify(
    values.map((value) => describeValue(value) ?? EJSON.stringify(value, { relaxed: true })),
  );
}

/**
 * The bytes that this key may have in the source, where a number can be of four types. Undefined for a key of several
 * values, which has too many.
 */
export function byteForms(key: Buffer): Buffer[] | undefined {
  const entries: [string, unknown][] = Object.entries(deserialize(key, { promoteValues: false }));
  const [field, value] = entries[0]!;
  const scalar = entries.length === 1 ? describeValue(value) : undefined;
  if (scalar?.type !== 'number') return scalar && [key];
  const { text } = scalar;
  const others = [
    new Double(Number(text)),
    Decimal128.fromString(text),
    ...(INTEGER.test(text) ? [Long.fromString(text)] : []),
  ];
  return [key, ...others.map((each) => encode({ [field]: each }))];
}

/** How a key of the stream is typed, for a message. */
export function describeKeys({ key, keyTypes = [] }: KeyShape): string {
  if (key.length > 1) return `written like {${key.map((field) => `${JSON.stringify(field)}: …`).join(', ')}}`;
  return keyTypes.length > 0 ? `of type ${formatList(keyTypes)}` : `values of ${key[0]!}`;
}
