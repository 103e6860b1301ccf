// How MySQL spells names, values and statements.
import { createLexer } from '../../common/sql-text/lexer.js';
import { escapeText, type Insert } from '../dialect.js';
import type { Cell, Nested, SqlType } from '../types.js';

const NUMERIC = ['boolean', 'integer', 'decimal', 'float'];

export const lexer = createLexer({
  // A comment that starts with /*! is code, because the server runs it.
  blank: /\s+|(?:--(?=\s|$)|#)[^\n]*|\/\*(?!!).*?\*\//s,
  text: /'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/s,
  quoted: /`(?:[^`]|``)*`/,
});

export function quote(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** A number in quotes would be compared as a double. */
export function literal(value: Nested<Cell>, type?: SqlType): string {
  if (value === null) return 'NULL';
  if (typeof value !== 'string') return `x'${(value as Buffer).toString('hex')}'`;
  if (type && NUMERIC.includes(type.kind) && /^-?[\d.]+(e[+-]?\d+)?$/.test(value)) return value;
  return `'${escapeText(value)}'`;
}

export function insert({ table, mode, columns, match, update, isStrict, exact }: Insert): [string, string] {
  const head = `${mode === 'replace' ? 'REPLACE' : 'INSERT'} INTO ${table} (${columns.join(', ')}) VALUES`;
  if (mode === 'insert' || mode === 'replace') return [head, ''];
  // INSERT IGNORE is not used, because it cuts values that do not fit. ON DUPLICATE KEY fires on a match in any
  // unique index, and compares by collation. So `guard` raises an error if the matched row has another key.
  const first = match[0]!;
  const compared = (name: string, sql: string): string =>
    exact.includes(name) ? `CAST(${sql} AS BINARY)` : sql;
  const isSame = match.map((name) => `${compared(name, name)} <=> ${compared(name, `VALUES(${name})`)}`);
  const fail = `(SELECT 1 UNION ALL SELECT ${table}.${first})`;
  const guard = isStrict || exact.length > 0 ? `IF(${isSame.join(' AND ')}, ${first}, ${fail})` : first;
  const changes = mode === 'upsert' ? update.map((name) => `, ${name} = VALUES(${name})`) : [];
  return [head, `ON DUPLICATE KEY UPDATE ${first} = ${guard}${changes.join('')}`];
}
