// How a table can come to hold too many rows, or too few.
import type { Problem } from '../../../../src/plugin/index.js';
import { LABEL_TYPE } from '../schema/create.js';
import { onCluster } from '../schema/ddl.js';
import { SOURCE, SOURCE_KEY } from '../column-names.js';
import { isSortedBy, shardsAtRandom } from './placement.js';
import { qualified, displayName } from '../../sql/quote.js';
import { columnNamed, deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import type { ViewFault } from '../checks/view-faults.js';

/** Why a document that is sent twice would count twice. */
export function resendHazard(table: Table, viewFaults: readonly ViewFault[]): string | null {
  const views = viewFaults.filter(({ countsTwice }) => countsTwice).map(({ view }) => displayName(view));
  if (views.length > 0) return `its materialized view ${views.join(', ')} would count them again`;
  if (storageOf(table).engine === 'Null') return null;
  if (storageOf(table).engine === 'Distributed')
    return 'the tables behind it are not known to remove duplicates';
  if (!deduplicates(table)) return `its engine, ${storageOf(table).engine}, does not remove duplicates`;
  return shardsAtRandom(table) ? 'its random sharding key sends the copies to different shards' : null;
}

/** Whether its engine merges rows with an equal sorting key in some other way than by keeping the newest. */
export function combinesRows(table: Table): boolean {
  return /Summing|Aggregating|Collapsing|Coalescing|Graphite/.test(storageOf(table).engine);
}

/** Whether different documents of one stream can become one row. */
export function collapsing(table: Table, target: Target): Problem | undefined {
  const { key } = target.stream;
  if (!deduplicates(table) && !combinesRows(table)) return undefined;
  if (key.length === 0) {
    return {
      message: `The stream has no key, and ${displayName(table)} makes one row of those with an equal sorting key.`,
      fix: 'Use a MergeTree, or give the reader a `key`.',
    };
  }
  const sorted = target.keyColumns(storageOf(table).columns).filter(({ name }) => isSortedBy(table, name));
  if (sorted.length === key.length) return undefined;
  return {
    message: `${displayName(table)} is not ordered by the whole value of ${key.join(', ')}, so different documents with an equal sorting key become one row.`,
    fix: 'Use a table whose ORDER BY names each column of the key, with no function around it.',
  };
}

function hasLabelsInOrder(table: Table): boolean {
  return [SOURCE, SOURCE_KEY].some((name) => columnNamed(storageOf(table), name)?.inSortingKey);
}

/** Whether two rows with one key and different labels both stay. */
export function keepsLabelsApart(table: Table): boolean {
  if (!columnNamed(table, SOURCE) || storageOf(table).engine === 'Null') return false;
  return !deduplicates(table) || hasLabelsInOrder(table);
}

/** ClickHouse lets a column join the sorting key only in the statement that adds it. */
function labelAdvice(table: Table, { options }: Target): string {
  if (table.local || columnNamed(table, SOURCE))
    return `Make a new table with a String column ${SOURCE} in its sorting key,`;
  const order = [table.sortingKey, SOURCE].filter(Boolean).join(', ');
  return `Run: ALTER TABLE ${qualified(table)}${onCluster(options.cluster)} ADD COLUMN ${SOURCE} ${LABEL_TYPE}, MODIFY ORDER BY (${order});`;
}

/** Whether the documents of different streams can become one row. */
export function mixing(table: Table, target: Target): Problem | undefined {
  if (!target.isShared || !deduplicates(table) || hasLabelsInOrder(table)) return undefined;
  return {
    message: `Several streams share ${displayName(table)}, which has no ${SOURCE} in its sorting key, so equal keys would replace each other.`,
    fix: `${labelAdvice(table, target)} or put {stream} in \`writer.table\`. If no two streams have a key in common, \`distinctKeys: true\` allows it.`,
  };
}
