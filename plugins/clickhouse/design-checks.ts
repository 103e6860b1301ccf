import type { Rule } from '../../src/plugin/errors.js';
import { only, type TableFacts } from './checks.js';
import { mentions } from './expression.js';
import { collapsing, mixing } from './hazards.js';
import { VERSION } from './layout.js';
import { fieldColumnsOf } from './mapping.js';
import { shown } from './sql.js';
import { type Column, deduplicates, shardsAtRandom, storageOf, type Table, viewsOf } from './table.js';
import type { Target } from './target.js';

/** The columns of fields other than the key, and those that are computed from them. */
function changeableColumns(table: Table, target: Target): Column[] {
  const fields = fieldColumnsOf(table, target).filter((column) => !target.keyFieldOf(column));
  return table.columns.filter(
    (column) =>
      fields.includes(column) || fields.some(({ name }) => mentions(column.defaultExpression, name)),
  );
}

/** What will go wrong in time. Made by `sync check`, and by a run into an empty table. */
export const DESIGN_RULES: Rule<TableFacts>[] = [
  {
    // Of rows that are sent again, the engine speaks.
    rule: 'table-duplicates',
    level: 'warning',
    test: ({ table, target, isIncremental }) =>
      only(
        isIncremental &&
          target.stream.key.length > 0 &&
          !deduplicates(table) &&
          (table.engine !== 'Distributed' || table.local),
        {
          message: `${shown(table)} is a ${storageOf(table).engine}, which does not deduplicate: each update of a document adds a duplicate row.`,
          fix: `Use ReplacingMergeTree(${VERSION}), ordered by the key, with a column ${VERSION} UInt64.`,
        },
      ),
  },
  {
    rule: 'table-sharding',
    level: 'warning',
    test: ({ table }) =>
      only(shardsAtRandom(table), {
        message: `${shown(table)} shards at random, so two states of one document can land on different shards, and both stay.`,
        fix: 'Shard by a hash of the key, such as cityHash64(_id).',
      }),
  },
  {
    rule: 'table-key',
    level: 'warning',
    test: ({ table, target }) => (table.note ? undefined : collapsing(table, target)),
  },
  {
    rule: 'table-shared-keys',
    level: 'warning',
    test: ({ table, target }) => (target.hasDistinctKeys ? mixing(table, target) : undefined),
  },
  {
    rule: 'table-key-changes',
    level: 'warning',
    test: ({ table, target }) =>
      (deduplicates(table) && target.stream.key.length > 0 ? changeableColumns(storageOf(table), target) : [])
        .filter((column) => column.inSortingKey || column.inPartitionKey)
        .map(({ name, inSortingKey }) => ({
          message: inSortingKey
            ? `${shown(table)} is ordered by ${name}. If a document's ${name} changes, its old row stays as a duplicate, even under FINAL.`
            : `${shown(table)} is partitioned by ${name}. If a document's ${name} changes, its old row is never merged away, and a query that filters on it can return that stale row.`,
          fix: 'Order and partition only by fields that never change, such as the key or a creation time.',
        })),
  },
  {
    rule: 'table-version',
    level: 'warning',
    test: ({ table }) =>
      only(
        deduplicates(table) && !new RegExp(`^\\w+\\([^)]*\\b${VERSION}\\b`).test(storageOf(table).definition),
        {
          message: `${shown(table)} does not choose among rows by ${VERSION}, so a corrected date or a delayed insert can leave an older state winning.`,
          fix: `Use ReplacingMergeTree(${VERSION}), with a column ${VERSION} UInt64.`,
        },
      ),
  },
  {
    rule: 'materialized-view',
    level: 'warning',
    test: ({ table }) =>
      viewsOf(table).map((view) => ({
        message: `The materialized view ${view} sees every insert into ${shown(table)}, so a sum or count in it takes an updated document twice.`,
        fix: 'Aggregate with a refreshable materialized view that reads the table with FINAL.',
      })),
  },
];
