// Removes a stream's old rows from a table and from its disk.
import type { Destination, Purger } from '../../../../src/plugin/index.js';
import { EXTRA } from '../../../common/write/created-tables.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import {
  type Column,
  hasColumn,
  isOwnColumn,
  isUserTable,
  isWritable,
  readTable,
  type Table,
} from '../../sql/catalog.js';
import { VERSION } from '../../sql/column-names.js';
import { grantsFix } from '../erase/copies.js';
import { deleteRows, findMissingGrants, removeReplacedParts, rowsStayError } from '../erase/disk.js';
import { ownRowsCondition } from '../queries.js';
import { rowIdentity } from '../table/identity.js';
import type { Target } from '../target.js';

/** The condition that selects this stream's rows and no others. Undefined if they cannot be removed safely. */
function removableRows(table: Table, target: Target): string | undefined {
  // Another job that reads the same documents shares the label of the job that created the table.
  if (target.owns(table) && table.metadata?.job !== target.job) return undefined;
  // Without labels, the rows of other jobs look like this stream's. A created table gets labels as soon as a second
  // job joins it, but only if it has a sorting key.
  const canIdentify = hasColumn(table, SOURCE) || (!isUserTable(table) && table.sortingKey !== '');
  const canDelete = table.engine.includes('MergeTree') && table.views.length === 0;
  return canIdentify && canDelete ? ownRowsCondition(table, target) : undefined;
}

function createPurger(table: Table, target: Target): Purger | undefined {
  if (removableRows(table, target) === undefined) return undefined;

  const { server } = target;
  const remove = async (versions: string, stop: AbortSignal): Promise<void> => {
    // Another stream may have joined the table since it was inspected.
    const now = await readTable(server, table);
    const ownRows = now && removableRows(now, target);
    if (!now || ownRows === undefined)
      throw rowsStayError(table, 'since the table has changed', 'The next run says what to do.');
    await deleteRows(server, now, `${ownRows} AND ${versions}`, stop);
    await removeReplacedParts(server, now, stop);
  };
  const common = {
    takesAllRows: !hasColumn(table, SOURCE),
    obstacle: async () => grantsFix(await findMissingGrants(server, [table])),
  };
  // A new tombstone copies the columns that place its row, so with such columns it could keep an old value.
  const { isVersioned, tombstone } = rowIdentity(table, target);
  const canRemoveAfterLoad = isVersioned && tombstone?.placing.length === 0;
  return canRemoveAfterLoad
    ? { ...common, when: 'after', removeBelow: (version, stop) => remove(`${VERSION} < ${version}`, stop) }
    : { ...common, when: 'before', removeAll: (stop) => remove('1', stop) };
}

/** Tells the engine about the rows that earlier runs have left in a table. */
export function describeOldRows(
  table: Table,
  target: Target,
): Pick<Destination, 'purger' | 'holdsOldRows' | 'hasUnfilledColumns' | 'fieldsWithoutText'> {
  const filled = target.fieldColumns(table);
  const mayHoldFields = (column: Column): boolean => column.name === EXTRA || !isOwnColumn(column);
  return {
    purger: createPurger(table, target),
    // The tables behind its views keep their rows when this one is emptied, and a Null table is always empty.
    holdsOldRows: table.engine === 'Null' || table.views.length > 0 || undefined,
    hasUnfilledColumns: table.columns.some(
      (column) => isWritable(column) && mayHoldFields(column) && !filled.includes(column),
    ),
    // Only a key column rejects text. In other columns, text that does not fit goes to `_extra`.
    fieldsWithoutText: target
      .keyColumns(table.columns)
      .filter(({ type }) => !type.includes('String'))
      .flatMap((column) => target.keyFieldOf(column) ?? []),
  };
}
