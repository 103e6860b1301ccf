/** A condition for the rows whose `columns` equal any of `keys`. Both are SQL. */
export function keyFilter(columns: readonly string[], keys: readonly (readonly string[])[]): string {
  if (keys.some((key) => key.includes('NULL'))) {
    const equals = (value: string, at: number): string =>
      `${columns[at]!} ${value === 'NULL' ? 'IS' : '='} ${value}`;
    return keys.map((key) => `(${key.map(equals).join(' AND ')})`).join(' OR ');
  }
  return `(${columns.join(', ')}) IN (${keys.map((key) => `(${key.join(', ')})`).join(', ')})`;
}

/** The most keys in one filter. With more, the query planner may not use the index. */
export const KEY_GROUP = { count: 500 };
