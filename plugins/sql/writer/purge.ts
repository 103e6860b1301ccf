import type { Destination } from '../../../src/plugin/index.js';
import type { SqlClient } from '../client/client.js';
import type { Layout } from './layout.js';
import { ownRows, SOURCE, type Table, type Target, wasCreatedFor } from './target.js';

/** What the engine needs to know of the rows that earlier runs have left in a table. */
export function oldRowsOf(
  server: SqlClient,
  table: Table,
  target: Target,
  { source, feeds }: Layout,
): Pick<Destination, 'purger' | 'hasUnfilledColumns' | 'fieldsWithoutText'> {
  const { note, columns } = table;
  const isOnlyOurs = source === null && wasCreatedFor(table, target) && !note?.hasOtherWriters;
  // TRUNCATE also frees the files, where a DELETE leaves the old values until the server reuses their space.
  const statement = isOnlyOurs ? `TRUNCATE TABLE ${target.sql}` : `DELETE ${ownRows(target, source)}`;
  const removeAll = async (): Promise<void> => {
    await server.rows(statement);
  };
  return {
    purger:
      isOnlyOurs || source !== null ? { when: 'before', removeAll, takesAllRows: isOnlyOurs } : undefined,
    hasUnfilledColumns: columns.some(
      ({ name, fill }) =>
        fill !== 'generated' && name !== SOURCE && !feeds.some((feed) => feed.name === name),
    ),
    fieldsWithoutText: feeds
      .filter(({ type }) => !['text', 'bytes', 'json', 'array'].includes(type.kind))
      .map(({ from }) => from),
  };
}
