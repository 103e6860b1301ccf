import { escapeText, type Insert } from '../dialect.js';
import type { Cell, Nested, SqlType } from '../types.js';

const NUMERIC = ['boolean', 'integer', 'decimal', 'float'];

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
  // INSERT IGNORE would also store what does not fit, cut to size. And an update follows a match in any
  // unique index, and by its collation, so a match with another key is made to fail.
  const first = match[0]!;
  const isSame = match
    .map((name) =>
      exact.includes(name)
        ? `CAST(${name} AS BINARY) <=> CAST(VALUES(${name}) AS BINARY)`
        : `${name} <=> VALUES(${name})`,
    )
    .join(' AND ');
  const guard =
    isStrict || exact.length > 0
      ? `IF(${isSame}, ${first}, (SELECT 1 UNION ALL SELECT ${table}.${first}))`
      : first;
  const changes = mode === 'upsert' ? update.map((name) => `, ${name} = VALUES(${name})`) : [];
  return [head, `ON DUPLICATE KEY UPDATE ${first} = ${guard}${changes.join('')}`];
}
