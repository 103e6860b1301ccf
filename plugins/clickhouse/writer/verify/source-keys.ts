// Turns a stored key back into the source's key. Writing loses the BSON type, so these are guesses that the caller checks.
import { Binary, Decimal128, Double, EJSON, Int32, Long, ObjectId, serialize, Timestamp, UUID } from 'bson';
import type { Field } from '../../../../src/plugin/index.js';
import { DECIMAL128_DIGITS } from '../../../common/bson/decimal.js';
import { firstField } from '../../../common/bson/elements.js';
import { TYPE_ALIASES } from '../../../common/bson/view.js';
import { timestampValue, toInstant } from '../../../common/time/times.js';
import { isoTimeSql } from '../../sql/expression.js';
import { identifier } from '../../sql/quote.js';
import { isText, isTime, parseType, withoutNullable } from '../../sql/types.js';
import type { ComparisonPlan } from './comparison.js';

/** SQL for a key column's value as hex, in the form that `guesses` reads. */
export function keyText({ name, type }: { name: string; type: string }): string {
  const scalar = withoutNullable(parseType(type));
  const column = identifier(name);
  if (isText(scalar)) return `hex(${column})`;
  const digits = scalar.kind === 'dateTime' ? Math.max(scalar.precision, 3) : 3;
  return `hex(${isTime(scalar) ? isoTimeSql(column, digits) : `toString(${column})`})`;
}

/** Returns undefined, or throws, if the text is not a value of its type. */
type KeyParser = (text: string, bytes: Buffer) => unknown;

const PARSERS: KeyParser[] = [
  (text) => ObjectId.createFromHexString(text),
  (text) => (/^-?\d+$/.test(text) ? Long.fromStringStrict(text) : undefined),
  (text) => (/^-?(\d|Inf)|^NaN$/.test(text) ? new Double(Number(text)) : undefined),
  (text) => Decimal128.fromString(text),
  (text) => new UUID(text),
  (text) => (/^\d{4}-\d\d-\d\dT/.test(text) ? new Date(text) : undefined),
  (text) => text,
  (text, bytes) => (bytes.at(-1) === 0 ? text.padEnd(bytes.toString().length, '\0') : undefined),
  (text) =>
    /^(\{|true$|false$|null$)/.test(text) ? (EJSON.parse(text, { relaxed: false }) as unknown) : undefined,
  (text) => (/^\d+$/.test(text) ? new Timestamp(BigInt(text)) : undefined),
  (_, bytes) => new ObjectId(bytes),
  (_, bytes) => new Binary(bytes),
];

/** Parses the text into the BSON value that a reader gives for a field of this type. */
function typedParser({ type, precision = Infinity, scale }: Field): KeyParser {
  return (text, bytes) => {
    if (type === 'int32') return new Int32(Number(text));
    if (type === 'int64') return Long.fromStringStrict(text);
    if (type === 'double') return new Double(Number(text));
    if (type === 'boolean') return text === 'true' || text === '1';
    if (type === 'uuid') return new UUID(text);
    if (type === 'bytes') return new Binary(bytes);
    if (type === 'date') return text.slice(0, 10);
    if (type === 'timestamp') return timestampValue(toInstant(text)!, scale ?? 3);
    if (type !== 'uint64' && type !== 'decimal') return text;
    // ClickHouse leaves out the zeros at the end.
    const [whole, fraction = ''] = text.split('.');
    const padded = scale ? `${whole!}.${fraction.padEnd(scale, '0')}` : text;
    return type === 'decimal' && precision > DECIMAL128_DIGITS ? padded : Decimal128.fromString(padded);
  };
}

function guesses(hex: string | null, field: Field | undefined): unknown[] {
  const bytes = Buffer.from(hex ?? '', 'hex');
  // A FixedString pads with zeros.
  const text = bytes.toString().replace(/\0+$/, '');
  return (field ? [typedParser(field)] : PARSERS).flatMap((read) => {
    try {
      const value = read(text, bytes);
      return value === undefined ? [] : [value];
    } catch {
      return [];
    }
  });
}

/** BSON documents of the key fields, for one row's `keyText`s. Those of a type that the stream has come first. */
export function guessKeys(
  { fields, types, typed }: ComparisonPlan['key'],
  texts: (string | null)[],
): Buffer[] {
  let keys = [new Map<string, unknown>()];
  for (const [index, field] of fields.entries()) {
    const values = guesses(texts[index]!, typed[index]);
    keys = keys.flatMap((key) => values.map((value) => new Map(key).set(field, value)));
  }
  const rank = (key: Buffer): number => {
    const alias = TYPE_ALIASES[firstField(key).type];
    return types.includes(alias) ? 0 : alias === 'string' ? 1 : 2;
  };
  return keys.map((key) => Buffer.from(serialize(key))).sort((a, b) => rank(a) - rank(b));
}
