// How a document's row is found in a table, and when the rows of different documents cannot be told apart.
import type { Problem } from '../../../../src/plugin/index.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import {
  columnNamed,
  deduplicates,
  hasColumn,
  isUserTable,
  namesOf,
  storageOf,
  type Table,
} from '../../sql/catalog.js';
import { DELETED, KEY_TYPE, LABEL_TYPE, SOURCE_KEY, VERSION } from '../../sql/column-names.js';
import { displayName, literal, onCluster, qualified } from '../../sql/quote.js';
import type { RowIdentity } from '../layout.js';
import type { Target } from '../target.js';
import { inputsOf, isReadWrite } from './defaults.js';
import { isSortedBy } from './placement.js';
import { takesTombstones } from './versions.js';

export function rowIdentity(table: Table, target: Target): RowIdentity {
  const has = (name: string): boolean => hasColumn(table, name);
  const key = [...namesOf(target.keyColumns(table.columns)), ...[KEY_TYPE].filter(has)];
  // A tombstone replaces a row only if it sorts, is partitioned, expires and is sharded like that row.
  const inputs = inputsOf(`${table.definition} ${table.local?.definition ?? ''}`, table).filter(isReadWrite);
  const setAnyway = [...key, SOURCE, SOURCE_KEY, VERSION, DELETED];
  const placing = namesOf(inputs).filter((name) => !setAnyway.includes(name));
  return {
    table: qualified(table),
    key,
    source: has(SOURCE) ? literal(target.sourceLabel(table)) : null,
    sourceKey: has(SOURCE_KEY) ? literal(target.sourceKey(table)) : null,
    isVersioned: has(VERSION),
    tombstone: takesTombstones(table) ? { placing } : null,
  };
}

/** Whether rows from other sources would look like this stream's. */
export function mayHaveForeignRows(table: Table): boolean {
  return isUserTable(table) && !hasColumn(table, SOURCE);
}

/** Why rows cannot be matched with documents, or null if they can. */
export function matchHazard(table: Table, target: Target): string | null {
  const { key } = target.stream;
  if (key.length === 0) return 'the stream has no key';
  if (target.keyColumns(table.columns).length < key.length)
    return `it has no column for the key ${key.join(', ')}`;
  const hasOtherStreams = target.request.manyReaders || (target.hasSiblings && target.hasDistinctKeys);
  if (!hasOtherStreams || !mayHaveForeignRows(table)) return null;
  return `several streams share it, and no column ${SOURCE} tells whose a row is`;
}

/** Why rows cannot be deleted by key, or null if they can. */
export function deleteHazard(table: Table, target: Target): string | null {
  const hazard = matchHazard(table, target);
  if (hazard || takesTombstones(table) || table.engine.includes('MergeTree')) return hazard;
  return `its engine, ${table.engine}, cannot delete rows unless they are stored in a ReplacingMergeTree(${VERSION}, ${DELETED})`;
}

/** Whether the engine merges rows with an equal sorting key in some other way than by keeping the newest. */
export function combinesRows(table: Table): boolean {
  return /Summing|Aggregating|Collapsing|Coalescing|Graphite/.test(storageOf(table).engine);
}

/** Returns a problem if different documents of one stream can become one row. */
export function keyCollision(table: Table, target: Target): Problem | undefined {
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

function isSortedByLabel(table: Table): boolean {
  return [SOURCE, SOURCE_KEY].some((name) => columnNamed(storageOf(table), name)?.inSortingKey);
}

/** Whether two rows with one key and different labels both stay. */
export function keepsLabelsApart(table: Table): boolean {
  if (!hasColumn(table, SOURCE) || storageOf(table).engine === 'Null') return false;
  return !deduplicates(table) || isSortedByLabel(table);
}

/** Returns a problem if the documents of different streams can become one row. */
export function streamCollision(table: Table, { isShared, options }: Target): Problem | undefined {
  if (!isShared || !deduplicates(table) || isSortedByLabel(table)) return undefined;
  const order = [table.sortingKey, SOURCE].filter(Boolean).join(', ');
  // ClickHouse lets a column join the sorting key only in the statement that adds it.
  const addLabels =
    table.local || hasColumn(table, SOURCE)
      ? `Make a new table with a String column ${SOURCE} in its sorting key,`
      : `Run: ALTER TABLE ${qualified(table)}${onCluster(options.cluster)} ADD COLUMN ${SOURCE} ${LABEL_TYPE}, MODIFY ORDER BY (${order});`;
  return {
    message: `Several streams share ${displayName(table)}, which has no ${SOURCE} in its sorting key, so equal keys would replace each other.`,
    fix: `${addLabels} or put {stream} in \`writer.table\`. If no two streams have a key in common, \`distinctKeys: true\` allows it.`,
  };
}

/** Whether this stream writes to a user's table in which its rows could replace those of another job. */
export function mayReplaceForeignRows(table: Table, target: Target): boolean {
  return isUserTable(table) && deduplicates(table) && target.stream.key.length > 0 && !target.hasDistinctKeys;
}
