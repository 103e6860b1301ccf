import type { Window } from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';
import type { ClickHouseServer } from '../client/server.js';
import { conditionsOf, rowsOf } from './range.js';
import type { Relation } from './relation.js';
import { selectAll } from './select.js';

/** The contract is that of `Reader.repeatedKey`. */
export async function repeatedKey(
  server: ClickHouseServer,
  relation: Relation,
  window: Window | undefined,
): Promise<string | undefined> {
  const { key, order, table, isKeyUnique } = relation;
  if (isKeyUnique) return undefined;
  const list = key.map(({ sql }) => sql).join(', ');
  let rows = rowsOf(relation, ...conditionsOf(relation, { window }));
  // The primary index makes it cheap to find a second row outside the window too.
  if (window && table && !table.local && key.includes(order[0]!))
    rows = rowsOf(relation, `(${list}) IN (SELECT ${list} ${rows})`);
  const [row] = await selectAll(server, key, `${rows} GROUP BY ${list} HAVING count() > 1 LIMIT 1`);
  return row && formatJson(row);
}
