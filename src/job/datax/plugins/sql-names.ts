// Parses the names in a DataX job. DataX pastes them into SQL as they are, but the plugins take exact names and quote
// them.
import { splitAtCommas } from '../../../plugin/helpers/sql-list.js';

export type Dialect = 'mysql' | 'postgres' | 'clickhouse';

const NAME = '(?:[\\w$\\u0080-\\uffff]+|`(?:[^`]|``)+`|"(?:[^"]|"")+")';
const ONE_NAME = new RegExp(`^${NAME}$`);
const QUALIFIED = new RegExp(`^(?:(${NAME})\\s*\\.\\s*)?(${NAME})$`);
const ALIASED = new RegExp(
  `^(.*[^\\s])\\s+as\\s+(${NAME})$|^(${NAME}(?:\\.${NAME})?|.*[)'])\\s+(${NAME})$`,
  'is',
);
/** Words that look like a column or an alias, but are not. */
const KEYWORD =
  /^(null|true|false|end|not|distinct|binary|current_(date|time|timestamp|user)|local(time|timestamp)|utc_(date|time|timestamp)|\d+(e\d+)?|0x[\da-f]+)$/i;

/** Returns the items of a list of names or expressions, without the empty ones. */
export function splitNames(text: string): string[] {
  return splitAtCommas(text.match(/'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`|[^]/g) ?? []).filter(Boolean);
}

/** The name that the server would read, or undefined if the text is not one. */
export function exactName(text: string, dialect: Dialect): string | undefined {
  if (!ONE_NAME.test(text)) return undefined;
  const quote = text[0]!;
  if ('`"'.includes(quote)) return text.slice(1, -1).replaceAll(quote + quote, quote);
  return dialect === 'postgres' ? text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : text;
}

/** `within` is the table's database, or in PostgreSQL its schema. */
export function tableName(text: string, dialect: Dialect): { within?: string; name?: string } {
  const [, within, name] = QUALIFIED.exec(text) ?? [];
  return { within: within && exactName(within, dialect), name: name && exactName(name, dialect) };
}

/** `t_[0-3]` is four tables, and `t_[00-15]` pads its numbers. Undefined if they are more than `most`. */
export function expandRange(text: string, most: number): string[] | undefined {
  const [, before, first, last, after] = /^(.*?)\[(\d+)-(\d+)\](.*)$/s.exec(text) ?? [];
  if (first === undefined || last === undefined || text.startsWith('(')) return [text];
  const [low, high] = Number(first) > Number(last) ? [last, first] : [first, last];
  const length = Number(high) - Number(low) + 1;
  if (!(length <= most)) return undefined;
  const width = low.startsWith('0') ? low.length : 0;
  const numbers = Array.from({ length }, (_, index) => String(Number(low) + index).padStart(width, '0'));
  return numbers.map((number) => before! + number + after!);
}

/** An item of a SELECT list: a column, or an expression with its alias if it has one. */
export function selectItem(text: string, dialect: Dialect): { name?: string; sql?: string } {
  // To MySQL, "x" is a constant unless the session is in ANSI mode. As an expression it is left to the server.
  const isConstant = KEYWORD.test(text) || (dialect === 'mysql' && text.startsWith('"'));
  const name = isConstant ? undefined : exactName(text, dialect);
  if (name !== undefined) return { name };
  const [, left, right, sql = left, alias = right] = ALIASED.exec(text) ?? [];
  const isAliased =
    sql !== undefined && alias !== undefined && !KEYWORD.test(alias) && !/^(not|distinct|binary)$/i.test(sql);
  return isAliased ? { name: exactName(alias, dialect), sql } : { sql: text };
}

/** `sql` must be trimmed. */
export function withoutSemicolon(sql: string): string {
  return sql.replace(/[;\uff1b]$/, '').trimEnd();
}
