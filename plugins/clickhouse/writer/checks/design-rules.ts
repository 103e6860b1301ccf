// The rules that refuse a table which would hold too many rows, too few, or stale ones. A job can accept each of them.
import { formatList, type Rule } from '../../../../src/plugin/index.js';
import { deduplicates, isUserTable, namesOf, storageOf, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { displayName } from '../../sql/quote.js';
import { isVolatile } from '../table/defaults.js';
import { combinesRows, keyCollision } from '../table/identity.js';
import { changingInputs, partitionKeyOf, shardingKeyOf, shardsAtRandom } from '../table/placement.js';
import {
  decreasingVersionInput,
  increasingColumns,
  nonDecreasingColumns,
  versionIncreases,
} from '../table/versions.js';
import type { Target } from '../target.js';
import type { ViewFault } from './view-faults.js';

interface DesignFacts {
  /** The table as it will be once prepared. */
  table: Table;
  target: Target;
  /** Whether runs send a document again after it has changed. */
  sendsUpdates: boolean;
  /** Whether a new row may have to replace a stored one: after an update, or when a full copy is repeated. */
  replacesRows: boolean;
  /** Whether Tidemark can retire the old row of a document that moves. */
  canRetire: boolean;
  /** The columns behind the table's partitions that hold a document's time of creation. */
  creationTimes: string[];
  /** The materialized views that this job would make wrong. */
  harmedViews: ViewFault[];
}

const REPLACING_TABLE = `a ReplacingMergeTree(${VERSION}, ${DELETED}) with the columns ${VERSION} UInt64 and ${DELETED} UInt8`;

/** Whether only the engine removes a document's old row. A table with a key collision is left to the rule for that. */
function reliesOnReplacing({ table, target, canRetire }: DesignFacts): boolean {
  return deduplicates(table) && !keyCollision(table, target) && !canRetire;
}

/** A full copy has a second option, since it meets no old row in a table that is emptied first. */
function orEmptyFirst(fix: string, { request }: Target): string {
  if (request.isIncremental) return fix;
  return `${fix} Or empty it before each copy, with \`preSql: TRUNCATE TABLE {table}\`.`;
}

export const VIEW_RULE: Rule<Pick<DesignFacts, 'table' | 'harmedViews'>> = {
  rule: 'materialized-view',
  level: 'fatal',
  test: ({ table, harmedViews }) =>
    harmedViews.map(({ view, reason }) => ({
      message: `The materialized view ${displayName(view)} is fed by the inserts into ${displayName(table)}. It ${reason}.`,
      fix: 'Replace it with a refreshable materialized view that reads the table with FINAL.',
    })),
};

export const DESIGN_RULES: Rule<DesignFacts>[] = [
  {
    rule: 'table-duplicates',
    level: 'fatal',
    test({ table, sendsUpdates }) {
      const { engine } = storageOf(table);
      if (!sendsUpdates || deduplicates(table) || engine === 'Null') return undefined;
      if (engine === 'Distributed') {
        return {
          message: `The tables behind ${displayName(table)} cannot be read, so each update of a document may add a duplicate row.`,
          fix: 'Grant the user SHOW COLUMNS on them and REMOTE, or connect to a server that holds a shard.',
        };
      }
      const effect = combinesRows(table)
        ? 'combines rows with an equal sorting key: an update of a document is combined with its old row'
        : 'does not deduplicate: each update of a document adds a duplicate row';
      return {
        message: `${displayName(table)} has the engine ${engine}, which ${effect}.`,
        fix: `Let Tidemark create the table with its default engine, or use ${REPLACING_TABLE}, ordered by the key.`,
      };
    },
  },
  {
    rule: 'table-key',
    level: 'fatal',
    // `table-other-key` covers the tables that Tidemark created, and `table-duplicates` covers updates of combined rows.
    test: ({ table, target, sendsUpdates }) =>
      isUserTable(table) && !(sendsUpdates && combinesRows(table)) && keyCollision(table, target),
  },
  {
    rule: 'table-sharding',
    level: 'fatal',
    test(facts) {
      const { table, target } = facts;
      if (!reliesOnReplacing(facts)) return undefined;
      const fix = 'Shard by a hash of the key, such as cityHash64(_id).';
      if (shardsAtRandom(table)) {
        const message = `${displayName(table)} shards at random, so two states of one document can land on different shards, and both stay.`;
        return (facts.sendsUpdates || target.request.carriesDeletes) && { message, fix };
      }
      const changing = changingInputs(shardingKeyOf(table), table, target);
      const message = `${displayName(table)} shards by ${formatList(namesOf(changing))}. If that changes in a document, its old row stays on another shard.`;
      return facts.replacesRows && changing.length > 0 && { message, fix };
    },
  },
  {
    rule: 'table-key-changes',
    level: 'fatal',
    test(facts) {
      const { table, target } = facts;
      if (!facts.replacesRows || !reliesOnReplacing(facts) || shardsAtRandom(table)) return undefined;
      const sorting = changingInputs(storageOf(table).sortingKey, table, target);
      // FINAL compares rows across partitions, but picks the new row only if that has a greater version.
      const newRowWins = versionIncreases(table, increasingColumns(table, target));
      const partitioning = changingInputs(partitionKeyOf(table), table, target).filter(
        ({ name }) => !(newRowWins && facts.creationTimes.includes(name)),
      );
      if (sorting.length + partitioning.length === 0) return undefined;
      const isInsertTime = partitioning.some(({ defaultExpression }) => isVolatile(defaultExpression));
      const when = `If that changes in a document${isInsertTime ? ', or is the time of each insert' : ''}`;
      const query = newRowWins ? 'a query that filters on it' : 'even a query with FINAL';
      const message =
        sorting.length > 0
          ? `${displayName(table)} is ordered by ${formatList(namesOf(sorting))}. If that changes in a document, its old row stays as a duplicate, even under FINAL.`
          : `${displayName(table)} is partitioned by ${formatList(namesOf(partitioning))}. ${when}, its old row is never merged away, and ${query} can return that row.`;
      const fix = `Use ${REPLACING_TABLE}, ordered and partitioned by the documents' fields. Tidemark then retires the old row.`;
      return { message, fix: orEmptyFirst(fix, target) };
    },
  },
  {
    rule: 'table-version',
    level: 'fatal',
    test({ table, target, replacesRows }) {
      const column = replacesRows && decreasingVersionInput(table, nonDecreasingColumns(table, target));
      if (!column) return undefined;
      return {
        message: `${displayName(table)} keeps the row with the greatest ${column.name}. If an update lowers that value, the older state wins.`,
        fix: orEmptyFirst(`Use ${REPLACING_TABLE}.`, target),
      };
    },
  },
  VIEW_RULE,
];
