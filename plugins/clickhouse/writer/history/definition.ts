// The storage table of a history and its view, as they must be for a table.
import { jsonHash } from '../../../../src/plugin/index.js';
import { formatComment } from '../../../common/write/created-tables.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { type Column, columnNamed, hasColumn, namesOf, newColumn, type Table } from '../../sql/catalog.js';
import { DELETED, SOURCE_KEY, VERSION } from '../../sql/column-names.js';
import { identifier, identifierList, qualified } from '../../sql/quote.js';
import { queriedColumns } from '../describe/queried-columns.js';
import { rowIdentity } from '../table/identity.js';
import type { Target } from '../target.js';
import type { ViewDefinition } from '../view/definition.js';
import { historyColumn, STATE_COLUMNS, valueColumns } from './columns.js';
import {
  type HistoryMetadata,
  historyNames,
  IS_CLOSED,
  isHistoryOf,
  parseHistoryMetadata,
  SLOT,
  VALID_FROM,
  VALID_TO,
} from './location.js';

/** The greatest DateTime, in epoch seconds. */
const LAST_DATE_TIME = 2 ** 32 - 1;

/** The option's TTL in seconds. */
export function wantedTtl({ options: { history } }: Target): number | undefined {
  return typeof history === 'object' && history.ttl !== undefined ? Math.ceil(history.ttl / 1000) : undefined;
}

/** It never removes a last slot. So a state that has ended cannot come back, and a deleted document stays deleted. */
export function ttlClause(seconds: number): string {
  const end = `intDiv(toUnixTimestamp64Milli(ifNull(${VALID_TO}, ${VALID_FROM})), 1000) + 1`;
  // A later time would wrap around into the past.
  return `TTL toDateTime(least(${end} + ${seconds}, ${LAST_DATE_TIME})) DELETE WHERE ${IS_CLOSED}`;
}

/** The columns that tell the documents of all streams apart. */
export function identityColumns(table: Table, target: Target): string[] {
  const label = [SOURCE_KEY, SOURCE].find((name) => hasColumn(table, name));
  return [...rowIdentity(table, target).key, ...(label ? [label] : [])];
}

export function metadataFor(target: Target): HistoryMetadata {
  return { historyOf: target.name.name, job: target.job, ttl: wantedTtl(target) };
}

export function designHistory(table: Table, target: Target): Table {
  const metadata = metadataFor(target);
  const sortedBy = [...identityColumns(table, target), SLOT];
  const sortingKey = identifierList(sortedBy);
  const columns = [
    ...valueColumns(table).map((column) => historyColumn(column, table)),
    ...STATE_COLUMNS,
    newColumn(VERSION, 'UInt64'),
    newColumn(DELETED, 'UInt8'),
  ];
  const clauses = [
    `ReplacingMergeTree(${VERSION})`,
    `ORDER BY (${sortingKey})`,
    ...(metadata.ttl === undefined ? [] : [ttlClause(metadata.ttl)]),
    'SETTINGS fsync_after_insert = 1, fsync_part_directory = 1',
  ];
  return {
    ...historyNames(target.name).storage,
    uuid: null,
    engine: 'ReplacingMergeTree',
    definition: clauses.join('\n'),
    sortingKey,
    comment: formatComment(metadata),
    columns: columns.map((column) => ({ ...column, inSortingKey: sortedBy.includes(column.name) })),
    views: [],
    hasNoRows: true,
  };
}

/** The columns of a history that its table no longer has. */
export function formerColumns(history: Table, table: Table): Column[] {
  const present = namesOf(valueColumns(table));
  return valueColumns(history).filter(({ name }) => !present.includes(name));
}

export function defineHistoryView(history: Table, table: Table, target: Target): ViewDefinition {
  const current = queriedColumns(table).filter(({ stored }) => valueColumns(table).includes(stored));
  const shown = [
    ...current.map(({ name, stored }) => ({ name, stored: columnNamed(history, stored.name) ?? stored })),
    ...[
      ...formerColumns(history, table),
      ...[VALID_FROM, VALID_TO].map((name) => columnNamed(history, name)!),
    ].map((stored) => ({ name: stored.name, stored })),
  ];
  const list = shown.map(({ name, stored }) =>
    name === stored.name ? identifier(name) : `${identifier(stored.name)} AS ${identifier(name)}`,
  );
  // The server removes expired rows only now and then, and part by part, which would leave gaps between states.
  const { ttl } = parseHistoryMetadata(history.comment)!;
  const isKept =
    ttl === undefined ? '' : ` AND ifNull(dateDiff('second', ${VALID_TO}, now64(3)) <= ${ttl}, 1)`;
  const query = `SELECT ${list.join(', ')} FROM ${qualified(history)} FINAL WHERE NOT ${DELETED}${isKept}`;
  const columns = shown.map(({ name, stored }) => ({ ...stored, name }));
  // A view keeps the types that its columns had when it was created.
  const digest = jsonHash([query, columns.map(({ type }) => type)], 12);
  return {
    ...historyNames(target.name).view,
    columns,
    query,
    comment: formatComment({ historyOf: target.name.name, digest }),
    isOwn: (found) => found.engine === 'View' && isHistoryOf(found, target.name),
  };
}
