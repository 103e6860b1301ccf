import { escapeText, type Insert, type TableName } from '../dialect.js';
import type { Cell, Nested, SqlType } from '../types.js';

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** What stands before the first dot is the schema. */
export function tableName(text: string): TableName {
  const dot = text.indexOf('.');
  return dot < 0 ? { name: text } : { schema: text.slice(0, dot), name: text.slice(dot + 1) };
}

function textOf(value: Exclude<Nested<Cell>, null>): string {
  if (!Array.isArray(value)) return typeof value === 'string' ? value : `\\x${value.toString('hex')}`;
  const itemText = (item: Nested<Cell>): string =>
    item === null
      ? 'NULL'
      : Array.isArray(item)
        ? textOf(item)
        : `"${textOf(item).replace(/["\\]/g, '\\$&')}"`;
  return `{${value.map(itemText).join(',')}}`;
}

/** Always in quotes, so that it takes the type of the column that it meets. */
export function literal(value: Nested<Cell>, type?: SqlType): string {
  return value === null ? 'NULL' : `E'${escapeText(textOf(value))}'${type?.cast ?? ''}`;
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
  return [
    head,
    `ON CONFLICT ${index} DO UPDATE SET ${changes} WHERE ${texts('stored')} <> ${texts('excluded')}`,
  ];
}
