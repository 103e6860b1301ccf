// Places in the order of some columns. Only the server compares them, so its collations hold.
import type { Dialect } from '../dialect.js';
import type { Row } from '../types.js';
import type { Column } from './source.js';

/** The columns' values as the server wrote them, with bytes in hex. */
export type Place = (string | null)[];

export function placeOf(row: Row, columns: readonly Column[]): Place {
  return row.map((cell, at) => cell?.toString(columns[at]!.type.kind === 'bytes' ? 'hex' : 'utf8') ?? null);
}

/**
 * A condition for the rows on one side of `place`, with NULL where ORDER BY puts it. Each column is bounded before
 * the next is looked at, since a comparison of whole rows fails on NULL, and keeps MySQL from using the index.
 */
export function beyond(
  dialect: Dialect,
  [column, ...columns]: readonly Column[],
  operator: '>' | '>=' | '<',
  [value, ...rest]: Place,
): string {
  const { sql, type, isNullable } = column!;
  const direction = operator[0]!;
  const nullIsBeyond = (direction === '<') === dialect.nullsFirst;
  const compare = (orEqual: boolean): string => {
    if (value == null)
      return nullIsBeyond ? (orEqual ? `${sql} IS NULL` : 'FALSE') : orEqual ? 'TRUE' : `${sql} IS NOT NULL`;
    const literal = dialect.literal(type.kind === 'bytes' ? Buffer.from(value, 'hex') : value, type);
    const comparison = `${sql} ${direction}${orEqual ? '=' : ''} ${literal}`;
    return isNullable && nullIsBeyond ? `(${comparison} OR ${sql} IS NULL)` : comparison;
  };
  if (columns.length === 0) return compare(operator === '>=');
  return `${compare(true)} AND (${compare(false)} OR ${beyond(dialect, columns, operator, rest)})`;
}
