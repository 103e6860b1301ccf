import { isDeepStrictEqual } from 'node:util';
import type { Problem, Rule } from '../../src/plugin/errors.js';
import type { Endpoint } from '../../src/plugin/index.js';
import { nearest } from '../../src/plugin/text.js';
import { isSameEndpoint } from '../common/same-endpoint.js';
import { absentColumns, mayAddDeclared } from './alter.js';
import { type ColumnType, parseType, typeProblem } from './column-type.js';
import { viewComment } from './ddl.js';
import { mentions } from './expression.js';
import { collapsing, mixing } from './hazards.js';
import { EXTRA, KEY_TYPE, SOURCE, VERSION } from './layout.js';
import { fieldColumnsOf } from './mapping.js';
import { shown } from './sql.js';
import { type Column, deduplicates, isWritable, storageOf, type Table } from './table.js';
import type { Target } from './target.js';

export interface TableFacts {
  /** As it will be once prepared. */
  table: Table;
  target: Target;
  /** What has the name of the job's view now. */
  view: Table | undefined;
  endpoint: Endpoint;
  isIncremental: boolean;
}

const only = (applies: unknown, problem: Problem): Problem | undefined => (applies ? problem : undefined);

function parsed(type: string): ColumnType | undefined {
  return typeProblem(type) ? undefined : parseType(type);
}

/** The columns of fields other than the key, and those that are computed from them. */
function changeableColumns(table: Table, target: Target): Column[] {
  const fields = fieldColumnsOf(table, target).filter((column) => !target.keyFieldOf(column));
  return table.columns.filter(
    (column) =>
      fields.includes(column) || fields.some(({ name }) => mentions(column.defaultExpression, name)),
  );
}

/** No preSql can put it right, and one could erase the source. */
export const SOURCE_RULE: Rule<TableFacts> = {
  rule: 'table-is-source',
  level: 'fatal',
  test: ({ endpoint, target }) =>
    only(isSameEndpoint(endpoint, target.stream.source), {
      message: `${endpoint.name} is the table that is being read.`,
      fix: 'Give the writer another `database` or `table`.',
    }),
};

/** Without which no row can be written correctly. Made on every run. */
export const TABLE_RULES: Rule<TableFacts>[] = [
  {
    rule: 'table-engine',
    level: 'fatal',
    test: ({ table }) =>
      only(/View$|^(Buffer|Dictionary|Merge)$/.test(table.engine), {
        message: `${shown(table)} has the engine ${table.engine}, where an accepted insert is not a stored one.`,
        fix: 'Write to the table behind it.',
      }),
  },
  {
    rule: 'column-type',
    level: 'fatal',
    test: ({ table, target }) =>
      fieldColumnsOf(table, target).flatMap(({ name, type }) => {
        const problem = typeProblem(type);
        const fix =
          'Change its type, make it MATERIALIZED, or leave it out by listing the others in `columns`.';
        return problem
          ? { message: `The column ${name} of ${shown(table)} has the type ${type}: ${problem}.`, fix }
          : [];
      }),
  },
  {
    rule: 'own-column-type',
    level: 'fatal',
    test: ({ table }) =>
      table.columns.filter(isWritable).flatMap(({ name, type }) => {
        const found = parsed(type);
        const needed =
          name === VERSION ? 'UInt64' : [EXTRA, SOURCE, KEY_TYPE].includes(name) ? 'String' : undefined;
        const fits =
          name === VERSION ? found?.kind === 'integer' && found.size >= 8 : found?.kind === 'string';
        const message = `Tidemark fills the column ${name} of ${shown(table)}, whose type ${type} cannot hold that.`;
        return needed && !fits ? { message, fix: `Make it a ${needed}, or rename it.` } : [];
      }),
  },
  {
    rule: 'column-missing',
    level: 'fatal',
    test: ({ table, target }) =>
      (mayAddDeclared(table, target) ? [] : absentColumns(table, target)).map((name) => {
        const guess = nearest(
          name,
          table.columns.map((column) => column.name),
        );
        const fix = `${guess ? `Did you mean ${guess}? If not, add` : 'Add'} it to the table, or set \`schemaChanges: add\`.`;
        return { message: `The job declares the column ${name}, which ${shown(table)} does not have.`, fix };
      }),
  },
  {
    rule: 'column-computed',
    level: 'fatal',
    test: ({ table, target }) =>
      table.columns
        .filter((column) => target.declared.has(column.name) && !isWritable(column))
        .map(({ name, defaultKind }) => ({
          message: `The job declares the column ${name}, which is ${defaultKind} in ${shown(table)} and takes no value.`,
          fix: 'Remove it from the job.',
        })),
  },
  {
    rule: 'column-differs',
    level: 'warning',
    test: ({ table, target }) =>
      table.columns.flatMap(({ name, type }) => {
        const declared = target.declared.get(name)?.type;
        if (!declared || isDeepStrictEqual(parsed(declared), parsed(type))) return [];
        const message = `The job declares the column ${name} as ${declared}, but in ${shown(table)} it is ${type}, which rules.`;
        return { message, fix: 'ALTER the column, or correct the job.' };
      }),
  },
  {
    rule: 'table-shared',
    level: 'fatal',
    test: ({ table, target }) => (target.hasDistinctKeys && !table.note ? undefined : mixing(table, target)),
  },
  {
    rule: 'table-other-key',
    level: 'fatal',
    test: ({ table, target }) => {
      const isChosen = target.stream.key.length === 0 && target.options.engine && target.options.orderBy;
      const problem = table.note && !isChosen ? collapsing(table, target) : undefined;
      return problem && { ...problem, fix: 'Write this stream to a new table, with the default `engine`.' };
    },
  },
  {
    rule: 'view-name',
    level: 'fatal',
    test: ({ table, view }) =>
      view &&
      only(view.comment !== viewComment(table), {
        message: `${shown(view)} exists, and is not the view that Tidemark made of ${shown(table)}.`,
        fix: 'Give `writer.view` another name.',
      }),
  },
];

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
      only(table.engine === 'Distributed' && /\brand/.test(table.definition), {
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
      [...table.views, ...(table.local?.views ?? [])].map((view) => ({
        message: `The materialized view ${view} sees every insert into ${shown(table)}, so a sum or count in it takes an updated document twice.`,
        fix: 'Aggregate with a refreshable materialized view that reads the table with FINAL.',
      })),
  },
];
