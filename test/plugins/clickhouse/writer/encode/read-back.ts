// Puts documents together again from an inferred table, knowing only what the table says of itself.
import * as bson from 'bson';
import type { Sql } from '../../../../../scripts/clickhouse-sql.js';
import { identifier } from '../../../../../plugins/clickhouse/sql/quote.js';
import { canonical, parseExtended } from '../../../common/bson/random-bson.js';

const FROM_TEXT: Record<string, (text: string) => unknown> = {
  bool: (text) => text === 'true',
  int: (text) => bson.Long.fromString(text),
  long: (text) => bson.Long.fromString(text),
  double: (text) => new bson.Double(Number(text.replace('inf', 'Infinity'))),
  decimal: (text) => bson.Decimal128.fromString(text),
  wideDecimal: (text) => bson.Decimal128.fromString(text),
  string: (text) => text,
  objectId: (text) => new bson.ObjectId(text),
  date: (text) => new Date(`${text.replace(' ', 'T')}Z`),
  uuid: (text) => new bson.UUID(text),
  timestamp: (text) => new bson.Timestamp(BigInt(text)),
  json: parseExtended,
};

/** In the order of `_id`, and without it. */
export async function readBack(sql: Sql, table: string) {
  const columns = (await sql(`DESCRIBE ${table}`)).flatMap(({ name, comment }) => {
    const [, scalar, isArray] = /"shape":"(\w+)\??(\[\])?"/.exec(String(comment)) ?? [];
    return scalar ? { name: String(name), parse: FROM_TEXT[scalar]!, isArray } : [];
  });
  const texts = columns.map(({ name, isArray }) =>
    isArray ? `arrayMap(x -> toString(x), ${identifier(name)})` : `toString(${identifier(name)})`,
  );
  const selected = texts.map((text, index) => `${text} AS _c${index}`);
  const rows = await sql(`SELECT ${[...selected, '_extra'].join(', ')} FROM ${table} FINAL ORDER BY _id`);
  return rows.map((row) => {
    const fields = columns.map(({ name, parse }, index) => {
      const value = (text: unknown): unknown =>
        Array.isArray(text) ? text.map(value) : text === null ? null : parse(String(text));
      return [name, value(row[`_c${index}`])];
    });
    return { ...Object.fromEntries(fields), ...(parseExtended(String(row._extra)) as object) };
  });
}

/** A number as its digits and exponent, whatever its BSON type. A whole double counts with all its digits. */
function numberText(kind: string, text: string) {
  if (Object.is(Number(text), -0) && !/[1-9]/.test(text.split(/e/i)[0]!)) return '-0';
  const exact =
    kind === '$numberDouble' && Number.isInteger(Number(text)) ? String(BigInt(Number(text))) : text;
  const [, sign, whole, fraction = '', exponent = 0] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(exact) ?? [];
  if (whole === undefined) return text;
  const digits = (whole + fraction).replace(/0+$/, '');
  return digits ? `${sign}${BigInt(digits)}e${Number(exponent) + whole.length - digits.length}` : '0';
}

/** What a table promises to keep: numbers by value, and a field that is null or [] as good as missing. */
export function essence(document: object) {
  const byValue = JSON.parse(JSON.stringify(canonical(document)), (key, value) => {
    const [kind = ''] = value && typeof value === 'object' ? Object.keys(value) : [];
    return kind.startsWith('$number') && key !== '$date' ? { number: numberText(kind, value[kind]) } : value;
  }) as object;
  return Object.fromEntries(
    Object.entries(byValue).filter(
      ([name, value]) => name !== '_id' && !['null', '[]'].includes(JSON.stringify(value)),
    ),
  );
}
