import type { Window } from '../../../src/plugin/index.js';
import { Cursor } from './cursor.js';
import { placeOf } from './keyset.js';
import type { Source } from './source.js';

/** The contract is that of `Reader.repeatedKey`. */
export async function repeatedKey(source: Source, window: Window | undefined): Promise<string | undefined> {
  if (source.isKeyUnique) return undefined;
  const { dialect, relation, server } = source;
  const columns = source.named(source.key);
  let conditions = window ? new Cursor(source, window.field).within(window) : [];
  if (window && source.isIndexed(source.key[0])) {
    // With an index, it is cheap to find a second row outside the window too.
    const list = columns.map(({ sql }) => sql).join(', ');
    conditions = [`(${list}) IN (SELECT ${list} FROM ${relation.from} WHERE ${conditions.join(' AND ')})`];
  }
  const groups = [
    ...columns.map((_, index) => index + 1),
    // A collation may take `a` and `A` for equal, but they are two keys.
    ...columns.filter(({ type }) => type.kind === 'text').map(({ sql }) => dialect.bytewise(sql)),
  ];
  const rest = `GROUP BY ${groups.join(', ')} HAVING COUNT(*) > 1 LIMIT 1`;
  const [row] = await server.rows(source.select({ columns, conditions, rest }));
  return row && JSON.stringify(placeOf(row, columns));
}
