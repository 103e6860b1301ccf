// From a stored key back to the source's. Writing loses the BSON type, so these are guesses, to be checked.
import { Binary, Decimal128, Double, EJSON, Long, ObjectId, serialize, Timestamp, UUID } from 'bson';
import { Source, TYPE_ALIASES, Walker } from '../../common/bson.js';
import { parseType } from '../column-type.js';
import { identifier } from '../sql.js';

/** SQL for a key column's value as hex, in the form that `guesses` reads. */
export function keyText({ name, type }: { name: string; type: string }): string {
  const parsed = parseType(type);
  const { kind } = parsed.kind === 'nullable' ? parsed.inner : parsed;
  const column = identifier(name);
  if (kind === 'string' || kind === 'fixedString') return `hex(${column})`;
  const isTime = kind === 'date' || kind === 'dateTime';
  return `hex(${isTime ? `concat(replaceOne(toString(toDateTime64(${column}, 3, 'UTC')), ' ', 'T'), 'Z')` : `toString(${column})`})`;
}

const READINGS: ((text: string, bytes: Buffer) => unknown)[] = [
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

function guesses(hex: string | null): unknown[] {
  const bytes = Buffer.from(hex ?? '', 'hex');
  // A FixedString pads with zeros.
  const text = bytes.toString().replace(/\0+$/, '');
  return READINGS.flatMap((read) => {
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
  fields: readonly string[],
  texts: readonly (string | null)[],
  types: readonly string[],
): Buffer[] {
  const keys = fields.reduce<[string, unknown][][]>(
    (heads, field, index) =>
      heads.flatMap((head) =>
        guesses(texts[index]!).map((value) => [...head, [field, value] as [string, unknown]]),
      ),
    [[]],
  );
  const rank = (key: Buffer): number => {
    const first = new Walker(new Source(key), 0);
    first.next();
    const alias = TYPE_ALIASES[first.type];
    return types.includes(alias) ? 0 : alias === 'string' ? 1 : 2;
  };
  return keys.map((entries) => Buffer.from(serialize(new Map(entries)))).sort((a, b) => rank(a) - rank(b));
}
