// The rules that refuse a table which would hold too many rows, too few, or stale ones. A job can accept each of them.
import { formatList, type Rule } from '../../../../src/plugin/index.js';
import { problemIf } from '../../../common/write/checks.js';
import { versionGrows } from './creation-time.js';
import { isVolatile } from '../table/defaults.js';
import { collapsing, combinesRows } from '../table/collisions.js';
import { DELETED, VERSION } from '../column-names.js';
import { changingInputs, partitionKeyOf, shardingKeyOf, shardsAtRandom } from '../table/placement.js';
import { retiresRows } from '../old-rows/retire.js';
import { displayName } from '../../sql/quote.js';
import { type Column, deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { fallingVersionInput, growingColumns, risingColumns } from '../table/versions.js';
import type { ViewFault } from './view-faults.js';

export interface DesignFacts {
  /** As it will be once prepared. */
  table: Table;
  target: Target;
  /** Whether runs send a document again after it has changed. */
  sendsUpdates: boolean;
  /** Whether a new row may have to replace a stored one: after an update, or when a full copy is repeated. */
  replacesRows: boolean;
  isFullCopy: boolean;
  /** The columns behind its partitions that hold a document's time of creation. */
  creationTimes: string[];
  carriesDeletes: boolean;
  /** The materialized views that this job would make wrong. */
  harmedViews: ViewFault[];
}

const REPLACING_TABLE = `a ReplacingMergeTree(${VERSION}, ${DELETED}) with the columns ${VERSION} UInt64 and ${DELETED} UInt8`;

const namesOf = (columns: Column[]): string => formatList(columns.map(({ name }) => name));

/** Whether an update is meant to replace the row of its document. If not, another rule has refused the table. */
function replacesByKey({ table, target }: DesignFacts): boolean {
  return deduplicates(table) && !collapsing(table, target);
}

/** A full copy has a second way out, since it meets no old row in a table that is emptied first. */
function orEmptyFirst(fix: string, { isFullCopy }: DesignFacts): string {
  return isFullCopy ? `${fix} Or empty it before each copy, with \`preSql: TRUNCATE TABLE {table}\`.` : fix;
}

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
    // A created table has the rule `table-other-key`, and updates of combined rows have `table-duplicates`.
    test: ({ table, target, sendsUpdates }) =>
      table.metadata || (sendsUpdates && combinesRows(table)) ? undefined : collapsing(table, target),
  },
  {
    rule: 'table-sharding',
    level: 'fatal',
    test(facts) {
      const { table, target } = facts;
      if (!replacesByKey(facts) || retiresRows(table, target)) return undefined;
      const fix = 'Shard by a hash of the key, such as cityHash64(_id).';
      if (shardsAtRandom(table)) {
        return problemIf(facts.sendsUpdates || facts.carriesDeletes, {
          message: `${displayName(table)} shards at random, so two states of one document can land on different shards, and both stay.`,
          fix,
        });
      }
      const changing = changingInputs(shardingKeyOf(table), table, target);
      return problemIf(facts.replacesRows && changing.length > 0, {
        message: `${displayName(table)} shards by ${namesOf(changing)}. If that changes in a document, its old row stays on another shard.`,
        fix,
      });
    },
  },
  {
    rule: 'table-key-changes',
    level: 'fatal',
    test(facts) {
      const { table, target } = facts;
      if (!facts.replacesRows || !replacesByKey(facts) || shardsAtRandom(table) || retiresRows(table, target))
        return undefined;
      const sorting = changingInputs(storageOf(table).sortingKey, table, target);
      const newRowWins = versionGrows(table, growingColumns(table, target));
      const partitioning = changingInputs(partitionKeyOf(table), table, target).filter(
        ({ name }) => !(newRowWins && facts.creationTimes.includes(name)),
      );
      const ofInserts = partitioning.some(({ defaultExpression }) => isVolatile(defaultExpression));
      const when = ofInserts
        ? 'If that changes in a document, or is the time of each insert'
        : 'If that changes in a document';
      const query = newRowWins ? 'a query that filters on it' : 'even a query with FINAL';
      return problemIf(sorting.length + partitioning.length > 0, {
        message:
          sorting.length > 0
            ? `${displayName(table)} is ordered by ${namesOf(sorting)}. If that changes in a document, its old row stays as a duplicate, even under FINAL.`
            : `${displayName(table)} is partitioned by ${namesOf(partitioning)}. ${when}, its old row is never merged away, and ${query} can return that row.`,
        fix: orEmptyFirst(
          `Use ${REPLACING_TABLE}, ordered and partitioned by the documents' fields. Tidemark then retires the old row.`,
          facts,
        ),
      });
    },
  },
  {
    rule: 'table-version',
    level: 'fatal',
    test(facts) {
      const { table, target, replacesRows } = facts;
      const falling = replacesRows ? fallingVersionInput(table, risingColumns(table, target)) : undefined;
      return (
        falling && {
          message: `${displayName(table)} keeps the row with the greatest ${falling.name}. If an update lowers that value, the older state wins.`,
          fix: orEmptyFirst(`Use ${REPLACING_TABLE}.`, facts),
        }
      );
    },
  },
  {
    rule: 'materialized-view',
    level: 'fatal',
    test: ({ table, harmedViews }) =>
      harmedViews.map(({ view, reason }) => ({
        message: `The materialized view ${displayName(view)} is fed by the inserts into ${displayName(table)}. It ${reason}.`,
        fix: 'Replace it with a refreshable materialized view that reads the table with FINAL.',
      })),
  },
];
