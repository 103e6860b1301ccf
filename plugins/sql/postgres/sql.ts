// How PostgreSQL spells names, values and statements.
import { createLexer } from '../../common/sql-text/lexer.js';
import { escapeText, type Insert, type TableName } from '../dialect.js';
import type { Cell, Nested, SqlType } from '../types.js';

export const lexer = createLexer({
  blank: /\s+|--[^\n]*|\/\*.*?\*\//s,
  text: /[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$(?<tag>\w*)\$.*?\$\k<tag>\$/s,
  quoted: /"(?:[^"]|"")*"/,
});

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The text before the first dot is the schema. */
export function tableName(text: string): TableName {
  const dot = text.indexOf('.');
  return dot < 0 ? { name: text } : { schema: text.slice(0, dot), name: text.slice(dot + 1) };
}

function formatCell(value: Exclude<Nested<Cell>, null>): string {
  if (!Array.isArray(value)) return typeof value === 'string' ? value : `\\x${value.toString('hex')}`;
  const itemText = (item: Nested<Cell>): string => {
    if (item === null) return 'NULL';
    return Array.isArray(item) ? formatCell(item) : `"${formatCell(item).replace(/["\\]/g, '\\$&')}"`;
  };
  return `{${value.map(itemText).join(',')}}`;
}

/** A literal is always in quotes, so that the server gives it the type of its column. */
export function literal(value: Nested<Cell>, type?: SqlType): string {
  return value === null ? 'NULL' : `E'${escapeText(formatCell(value))}'${type?.cast ?? ''}`;
}

export function insert({ table, mode, columns, match, update, isStrict }: Insert): [string, string] {
  const head = `INSERT INTO ${table} AS stored (${columns.join(', ')}) OVERRIDING SYSTEM VALUE VALUES`;
  const index = `(${match.join(', ')})`;
  if (mode === 'insert') return [head, ''];
  if (mode === 'ignore') return [head, `ON CONFLICT ${isStrict ? index : ''} DO NOTHING`];
  if (update.length === 0) return [head, `ON CONFLICT ${index} DO NOTHING`];
  // An unchanged row is left alone, and so costs no vacuum. Some types can only be compared as text.
  const texts = (row: string): string =>
    `ARRAY[${update.map((name) => `${row}.${name}::text`).join(', ')}] COLLATE "C"`;
  const changes = update.map((name) => `${name} = excluded.${name}`).join(', ');
  const differs = `${texts('stored')} <> ${texts('excluded')}`;
  return [head, `ON CONFLICT ${index} DO UPDATE SET ${changes} WHERE ${differs}`];
}
