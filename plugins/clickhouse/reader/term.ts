import { Binary } from 'bson';
import type { Field } from '../../../src/plugin/index.js';
import { formatValue } from '../../common/bson/value-text.js';
import { parseExact } from '../../common/convert/exact-number.js';
import type { RangeOperator } from '../../common/read/ranges.js';
import { formatTime, toInstant } from '../../common/time/times.js';
import { withoutStrings } from '../sql/expression.js';
import { literal } from '../sql/quote.js';
import {
  type ColumnType,
  isComposite,
  isNumber,
  parseType,
  typeProblem,
  withoutNullable,
} from '../sql/types.js';
import { columnReader, type Decode } from './decode.js';

/** A column or an expression that a query can select. */
export interface Term {
  sql: string;
  /** Without Nullable. */
  type: ColumnType;
  field: Field;
  decode: Decode;
  /** The server's name for its type, if that type cannot be decoded and is read as text. */
  unsupportedType?: string;
}

/** The functions that turn text into a value of each type. */
const PARSERS: Partial<Record<ColumnType['kind'], string>> = {
  float: 'toFloat64OrNull',
  date: 'toDate32OrNull',
  uuid: 'toUUIDOrNull',
  ipv4: 'toIPv4OrNull',
  ipv6: 'toIPv6OrNull',
};

export function createTerm(name: string, sql: string, typeName: string): Term {
  const isJson = /^(Nullable\()?JSON\b/.test(typeName);
  const holdsJson = /(\(|, |\w )JSON\b/.test(withoutStrings(typeName));
  if (isJson || holdsJson || typeProblem(typeName)) {
    const asText = `CAST(if(isNull(${sql}), NULL, toString(${sql})), 'Nullable(String)')`;
    const text = createTerm(name, asText, 'Nullable(String)');
    if (isJson) return { ...text, field: { name, type: 'json' } };
    return { ...text, unsupportedType: typeName === 'Nullable(Nothing)' ? undefined : typeName };
  }
  const type = parseType(typeName);
  const { decode, ...field } = columnReader(type);
  const required = type.kind !== 'nullable';
  return { sql, type: withoutNullable(type), field: { name, ...field, required }, decode };
}

/** Whether `<` agrees with ORDER BY on all values of the term. It does not on a null or a NaN. */
export function isOrdered({ type, field }: Term): boolean {
  return field.required === true && type.kind !== 'float' && type.kind !== 'json' && !isComposite(type);
}

function numberSql(text: string): string {
  const exact = parseExact(text);
  if (!exact) return 'NULL';
  const { digits, exponent } = exact;
  if (exponent < 0) return `toDecimal256('${digits}e${exponent}', ${Math.min(-exponent, 76)})`;
  const whole = digits * 10n ** BigInt(exponent);
  // The server would read a longer literal as a Float64.
  return whole >= -(2n ** 63n) && whole < 2n ** 64n
    ? String(whole)
    : `to${whole < 0n ? '' : 'U'}Int256('${whole}')`;
}

/** Formats a value as SQL that compares exactly with the term. A value that the term cannot equal becomes NULL. */
function valueSql(value: unknown, type: ColumnType): string {
  const text = formatValue(value);
  if (text === null) return 'NULL';
  const parser = PARSERS[type.kind];
  if (parser) return `${parser}(${literal(text)})`;
  if (isNumber(type)) return numberSql(text);
  if (type.kind === 'bool') return String(text === 'true');
  if (type.kind === 'enum') return String(type.values.find(([name]) => name === text)?.[1] ?? 'NULL');
  if (type.kind === 'dateTime') {
    const instant = toInstant(text);
    if (!instant) return 'NULL';
    const digits = Math.max(instant.fraction.length, type.precision);
    return `toDateTime64('${formatTime(instant, 'yyyy-MM-dd HH:mm:ss[.S]')}', ${digits}, 'UTC')`;
  }
  return value instanceof Binary ? `unhex('${value.toString('hex')}')` : literal(text);
}

/** The SQL condition that compares a term with a BSON value. */
export function compare({ sql, type }: Term, operator: RangeOperator | '=', value: unknown): string {
  return `${sql} ${operator} ${valueSql(value, type)}`;
}

export function sqlList(terms: readonly Term[]): string {
  return terms.map(({ sql }) => sql).join(', ');
}
