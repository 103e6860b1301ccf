// Converts a document to plain JavaScript values for a script, and back. A value that the script did not change keeps
// its exact bytes.
import { Decimal128, Double, Long } from 'bson';
import { type FieldType, RowError } from '../../../src/plugin/index.js';
import { MAX_DEPTH, Type } from '../../common/bson/view.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { toExactNumber } from '../bson/numbers.js';
import {
  decode,
  decodeContainer,
  encode,
  type Entry,
  isContainer,
  isSame,
  type Raw,
  rawArray,
  rawDocument,
  rawString,
  readEntries,
  readItems,
  readString,
} from '../bson/raw.js';

/** A decimal that no number can hold. It throws on `+`, which would silently join a plain Decimal128 as text. */
class WideDecimal extends Decimal128 {
  [Symbol.toPrimitive](hint: string): string {
    if (hint === 'default')
      throw new Error('a decimal has too many digits for +; use Number() or String() on it');
    return this.toString();
  }
}

function toScalar(value: Raw): unknown {
  const { type, bytes } = value;
  switch (type) {
    case Type.String:
      return readString(value);
    case Type.Int32:
      return bytes.readInt32LE();
    case Type.Double:
      return bytes.readDoubleLE();
    case Type.Bool:
      return bytes[0] === 1;
    case Type.Null:
    case Type.Undefined:
      return null;
    case Type.Date:
      return new Date(Number(bytes.readBigInt64LE()));
    case Type.Int64: {
      const whole = bytes.readBigInt64LE();
      return Number.isSafeInteger(Number(whole)) ? Number(whole) : whole;
    }
    case Type.Decimal128: {
      const decimal = new WideDecimal(Buffer.from(bytes));
      return toExactNumber(decimal.toString()) ?? decimal;
    }
    default:
      return decode(value);
  }
}

const NUMBER_TYPES: Partial<Record<FieldType, Type>> = {
  int32: Type.Int32,
  int64: Type.Int64,
  uint64: Type.Decimal128,
  decimal: Type.Decimal128,
  double: Type.Double,
};

/** Encodes a number in the type that its field had, if that type holds it exactly. */
function rawNumber(value: number | bigint, type: Type | undefined): Raw {
  const isInt64 =
    typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
  if (type === Type.Decimal128 || (typeof value === 'bigint' && !isInt64))
    return encode(Decimal128.fromString(String(value)));
  if (typeof value === 'number' && (type === Type.Double || !isInt64)) return encode(new Double(value));
  const isInt32 = typeof value === 'number' && type !== Type.Int64 && value === (value | 0);
  return encode(isInt32 ? value | 0 : Long.fromBigInt(BigInt(value)));
}

function rawScalar(value: unknown, old: Raw | undefined, type = old?.type): Raw {
  const before = old && !isContainer(old) ? toScalar(old) : undefined;
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  const isKept =
    value instanceof Date && before instanceof Date ? Object.is(+value, +before) : Object.is(value, before);
  if (old && isKept && (!isNumber || type === old.type)) return old;
  if (isNumber) return rawNumber(value, type);
  if (typeof value === 'string') return rawString(value);
  if (value instanceof Date && Number.isNaN(+value)) throw new Error('an invalid date');
  const isKnown =
    value === null ||
    typeof value === 'boolean' ||
    [Date, RegExp, Uint8Array].some((each) => value instanceof each) ||
    (typeof value === 'object' && '_bsontype' in value);
  if (!isKnown) throw new Error(`a ${(value as object).constructor.name}, which no document can hold`);
  const raw = encode(value);
  // The library writes a few old types as newer ones.
  return old && typeof before === 'object' && !isSame(raw, old) && isSame(raw, encode(before)) ? old : raw;
}

/** The types that the script declares for top-level fields. */
type Types = ReadonlyMap<string, FieldType>;

/** Converts one document for the script, and then converts the script's result back. */
export class DocumentConverter {
  /** The BSON value that each object and array came from, so that it keeps its types even if the script moves it. */
  private readonly origins = new Map<unknown, Raw>();

  constructor(private readonly original: Raw) {}

  plain(value = this.original): unknown {
    if (!isContainer(value)) return toScalar(value);
    const plain = decodeContainer(value, (item) => this.plain(item));
    this.origins.set(plain, value);
    return plain;
  }

  restore(document: object, types: Types): Entry[] {
    return this.entries(document, this.original, [], types);
  }

  private entries(object: object, old: Raw | undefined, path: string[], types?: Types): Entry[] {
    const before = new Map(old?.type === Type.Document ? readEntries(old) : []);
    const after = new Map<string, unknown>(Object.entries(object));
    return [...new Set([...before.keys(), ...after.keys()])].flatMap((name): Entry[] => {
      if (after.get(name) === undefined) return [];
      if (name.includes('\0')) throw new RowError(path[0] ?? null, 'the script gave a name with a zero byte');
      const type = NUMBER_TYPES[types?.get(name) ?? 'any'];
      return [[name, this.raw(after.get(name), before.get(name), [...path, name], type)]];
    });
  }

  private items(array: unknown[], old: Raw | undefined, path: string[]): Raw[] {
    const before = old?.type === Type.Array ? readItems(old) : [];
    const values = before.map((item) => (isContainer(item) ? undefined : toScalar(item)));
    // Items move when an array is filtered or sorted.
    const moved = new Map(values.map((value, index) => [value, before[index]]));
    return Array.from(array, (given, index) => {
      const item = given ?? null;
      const origin = Object.is(item, values[index]) ? before[index] : (moved.get(item) ?? before[index]);
      return this.raw(item, origin, [...path, String(index)]);
    });
  }

  private raw(value: unknown, old: Raw | undefined, path: string[], type?: Type): Raw {
    if (path.length > MAX_DEPTH)
      throw new RowError(path[0]!, `the script gave a cycle, or more than ${MAX_DEPTH} levels of nesting`);
    if (Array.isArray(value)) return rawArray(this.items(value, this.origins.get(value) ?? old, path));
    if (isPlain(value)) return rawDocument(this.entries(value, this.origins.get(value) ?? old, path));
    try {
      return rawScalar(value, old, type);
    } catch (error) {
      const reason = `the script gave a value that cannot be stored: ${(error as Error).message}`;
      throw new RowError(path.join('.'), reason);
    }
  }
}
