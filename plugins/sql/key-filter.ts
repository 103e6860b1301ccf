/** A condition for the rows whose `columns` equal any of `keys`. Both are SQL. */
export function keyFilter(columns: readonly string[], keys: readonly (readonly string[])[]): string {
  if (keys.some((key) => key.includes('NULL'))) {
    const equals = (value: string, at: number): string =>
      `${columns[at]!} ${value === 'NULL' ? 'IS' : '='} ${value}`;
    return keys.map((key) => `(${key.map(equals).join(' AND ')})`).join(' OR ');
  }
  return `(${columns.join(', ')}) IN (${keys.map((key) => `(${key.join(', ')})`).join(', ')})`;
}

/** Splits keys into groups that are small enough for the query planner to use the index. */
export function* inGroups<Item>(keys: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < keys.length; start += 500) yield keys.slice(start, start + 500);
}
