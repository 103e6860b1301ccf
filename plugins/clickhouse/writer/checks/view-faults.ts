// Finds the materialized views that a job's inserts would make wrong. A view sees every insert, so the table that it
// writes to stays right only if that replaces rows by the key too.
import { EXTRA } from '../../../common/write/created-tables.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { deduplicates, isWritable, namesOf, storageOf, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { mentions, splitAtKeywords, splitList } from '../../sql/expression.js';
import { tokenize } from '../../sql/lexer.js';
import { identifier } from '../../sql/quote.js';
import { inputsOf, isVolatile } from '../table/defaults.js';
import { rowIdentity } from '../table/identity.js';
import {
  changingInputs,
  columnKeptBy,
  isSortedBy,
  partitionKeyOf,
  shardingKeyOf,
  shardsAtRandom,
} from '../table/placement.js';
import {
  decreasingVersionInput,
  increasingColumns,
  isNamedForCreation,
  nonDecreasingColumns,
  replacingColumns,
  takesTombstones,
  versionIncreases,
} from '../table/versions.js';
import type { Target } from '../target.js';
import type { MaterializedView } from './views.js';

/** Describes the rows that reach a view. Each column has the name that it has at that point of a chain of views. */
interface Inserts {
  /** The columns that identify a row's document. Undefined once a view has dropped one of them. */
  key: string[] | undefined;
  /** The columns that an update never lowers. */
  nonDecreasing: string[];
  /** The columns that each update raises. */
  increasing: string[];
  /** The columns that can differ between two states of one document. */
  changing: string[];
  /** The changing columns that hold the time of creation, or are computed from nothing else. */
  creationTimes: string[];
  /** A changing column in the condition of this view or an earlier one. An update may then be filtered out. */
  conditionOn: string | undefined;
  /** Tidemark's version column, and the one that marks a tombstone. */
  version: string | undefined;
  deleted: string | undefined;
}

/** Why the job writes tombstones: for deleted documents, or only for the old rows of documents that have moved. */
type Tombstones = 'deletes' | 'moves' | 'none';

export interface ViewFault {
  view: MaterializedView;
  /** Completes a sentence that starts with the name of the view. */
  reason: string;
  /** A document that is sent again counts twice, an earlier state outlasts an update, or only tombstones go wrong. */
  harm: 'countsTwice' | 'leavesOldRow' | 'missesTombstones';
}

const CONDITIONS = ['PREWHERE', 'WHERE', 'HAVING'] as const;
const QUERY_PARTS = ['SELECT', 'FROM', ...CONDITIONS, 'GROUP BY', 'ORDER BY', 'LIMIT', 'SETTINGS'] as const;

/** The name under which a query outputs a column, if it keeps the column's values apart. */
function outputName(select: string, column: string | undefined): string | undefined {
  if (column === undefined) return undefined;
  const names = splitList(splitAtKeywords(select, QUERY_PARTS).SELECT ?? '').flatMap((item) => {
    if (/^(\S+\.)?\*/.test(item)) return mentions(item, column) ? [] : column;
    const { '': expression, AS: alias } = splitAtKeywords(item, ['AS']);
    return columnKeptBy(expression!) === column ? (columnKeptBy(alias ?? expression!) ?? []) : [];
  });
  return names.includes(column) ? column : names[0];
}

/** The aliases in a query that can have changing values: those computed from the changing `columns`, and volatile ones. */
function changingAliases(select: string, columns: readonly string[]): string[] {
  const { '': head = '', SELECT = '' } = splitAtKeywords(select, QUERY_PARTS);
  const items = [head.replace(/^WITH /, ''), SELECT]
    .flatMap(splitList)
    .map((item) => splitAtKeywords(item, ['AS']));
  const aliasesOf = (isChanging: (expression: string) => boolean): string[] =>
    items.flatMap(({ '': expression, AS: alias }) =>
      alias !== undefined && isChanging(expression!) ? (columnKeptBy(alias) ?? []) : [],
    );
  const aliases = new Set(aliasesOf(isVolatile));
  const found = new Set([...columns, ...aliases]);
  // The loop also visits what it adds.
  for (const name of found) {
    for (const alias of aliasesOf((expression) => mentions(expression, name))) {
      aliases.add(alias);
      found.add(alias);
    }
  }
  return [...aliases];
}

/** Finds a changing column through which a document could stop meeting the condition. `column >= x` is safe if it never decreases. */
function testedColumn(condition: string, changing: string[], nonDecreasing: string[]): string | undefined {
  const terms = [''];
  let depth = 0;
  for (const { source } of tokenize(condition)) {
    depth += Number(source === '(') - Number(source === ')');
    if (depth === 0 && (source === 'AND' || source === 'OR')) terms.push('');
    else terms.push(terms.pop()! + source);
  }
  const isLowerBound = (term: string): boolean => {
    const [, column = '', end = ''] = /^\(?(\w+) >=? (.+)$/.exec(term.trim()) ?? [];
    return nonDecreasing.includes(column) && !changing.some((name) => mentions(end, name));
  };
  return changing.find((name) => terms.some((term) => mentions(term, name) && !isLowerBound(term)));
}

/** The queries that a query reads from, in `FROM (…)` or `WITH name AS (…)`. Inner ones come first, and it comes last. */
function nestedQueries(select: string): string[] {
  const queries: string[] = [];
  const starts: (number | undefined)[] = [];
  let at = 0;
  for (const { source } of tokenize(select)) {
    const isInput = source === '(' && /\b(FROM|AS) $/.test(select.slice(Math.max(at - 6, 0), at));
    if (source === '(') starts.push(isInput ? at + 1 : undefined);
    const start = source === ')' ? starts.pop() : undefined;
    if (start !== undefined) queries.push(select.slice(start, at));
    at += source.length;
  }
  return [...queries, select];
}

/** Whether a query has a condition, and the first changing column that one tests. */
function conditionsOf(select: string, inserts: Inserts): { hasAny: boolean; tested?: string } {
  let { changing } = inserts;
  let hasAny = false;
  for (const query of nestedQueries(select)) {
    changing = [...changing, ...changingAliases(query, changing)];
    const parts = splitAtKeywords(query, QUERY_PARTS);
    for (const condition of CONDITIONS.flatMap((keyword) => parts[keyword] ?? [])) {
      hasAny = true;
      const tested = testedColumn(condition, changing, inserts.nonDecreasing);
      if (tested !== undefined) return { hasAny, tested };
    }
  }
  return { hasAny };
}

/** Describes the rows that come out of a view. */
function throughView({ select }: MaterializedView, inserts: Inserts): Inserts {
  const { key, nonDecreasing, increasing, changing, creationTimes, version, deleted } = inserts;
  const passedOn = (names: string[]): string[] => names.flatMap((name) => outputName(select, name) ?? []);
  const aliases = changingAliases(select, changing);
  const keyNames = key?.map((name) => outputName(select, name));
  const { hasAny: hasCondition, tested } = conditionsOf(select, inserts);
  const others = changing.filter((name) => !creationTimes.includes(name));
  const fromOthers = changingAliases(select, others);
  return {
    key: keyNames?.every((name) => name !== undefined) ? keyNames : undefined,
    nonDecreasing: passedOn(nonDecreasing),
    increasing: passedOn(increasing),
    changing: [...passedOn(changing), ...aliases],
    creationTimes: [...passedOn(creationTimes), ...aliases.filter((name) => !fromOthers.includes(name))],
    conditionOn: inserts.conditionOn ?? tested,
    version: outputName(select, version),
    // A tombstone has no values in most columns, so a condition may drop it.
    deleted: hasCondition ? undefined : outputName(select, deleted),
  };
}

function replacesByKey(table: Table, key: readonly string[]): boolean {
  const inputs = inputsOf(`${storageOf(table).sortingKey} ${shardingKeyOf(table)}`, table).filter(isWritable);
  return (
    deduplicates(table) &&
    !shardsAtRandom(table) &&
    key.every((name) => isSortedBy(table, name)) &&
    inputs.every(({ name }) => key.includes(name))
  );
}

function findFault(view: MaterializedView, rows: Inserts, tombstones: Tombstones): ViewFault | undefined {
  const { to } = view;
  const fault = (harm: ViewFault['harm'], reason: string): ViewFault => ({ view, harm, reason });

  if (!to) {
    const reason = 'is hidden from this user, who lacks SHOW COLUMNS on it or on its target';
    return fault('countsTwice', `${reason}, and may count an updated document twice`);
  }
  if (storageOf(to).engine === 'Null') return undefined;
  if (!rows.key || !replacesByKey(to, rows.key)) {
    const reason = 'takes an updated document twice, since its target does not replace rows by the key alone';
    return fault('countsTwice', reason);
  }
  const decreasing = decreasingVersionInput(to, [...rows.nonDecreasing, ...rows.key]);
  if (decreasing) {
    const reason = `can keep the older state of a document, since its target chooses by ${decreasing.name}`;
    return fault('countsTwice', reason);
  }

  if (rows.conditionOn !== undefined) {
    const reason = `keeps the old row of a document that no longer meets a view's condition on ${rows.conditionOn}`;
    return fault('leavesOldRow', reason);
  }
  const newRowWins = versionIncreases(to, rows.increasing);
  const moving = inputsOf(partitionKeyOf(to), to).find((column) =>
    rows.changing.includes(column.name)
      ? !(newRowWins && (isNamedForCreation(column) || rows.creationTimes.includes(column.name)))
      : isVolatile(column.defaultExpression),
  );
  if (moving) {
    const reason = `keeps the old row of a document whose ${moving.name} changes, since its target is partitioned by that`;
    return fault('leavesOldRow', reason);
  }

  const { version, deleted } = replacingColumns(to);
  const isVersioned = rows.version !== undefined && columnKeptBy(version) === rows.version;
  const hidesTombstones = isVersioned && rows.deleted !== undefined && columnKeptBy(deleted) === rows.deleted;
  if (tombstones === 'moves' && !isVersioned) {
    const reason = 'takes the tombstone of an old row for the newest state of its document';
    return fault('missesTombstones', reason);
  }
  if (tombstones === 'deletes' && !hidesTombstones)
    return fault('missesTombstones', 'keeps the rows of deleted documents');
  return undefined;
}

function describeInserts(table: Table, target: Target): Inserts {
  const { key, source, isVersioned } = rowIdentity(table, target);
  const hasKey = key.length > 0 && key.length >= target.stream.key.length;
  return {
    key: hasKey ? [...key, ...(source === null ? [] : [SOURCE])] : undefined,
    nonDecreasing: nonDecreasingColumns(table, target),
    increasing: increasingColumns(table, target),
    changing: namesOf(table.columns)
      .filter((name) => name !== DELETED)
      .filter((name) => name === EXTRA || changingInputs(identifier(name), table, target).length > 0),
    creationTimes: namesOf(
      table.columns.filter((column) => isNamedForCreation(column) && !isVolatile(column.defaultExpression)),
    ),
    conditionOn: undefined,
    version: isVersioned ? VERSION : undefined,
    // A view does not see a DELETE.
    deleted: takesTombstones(table) ? DELETED : undefined,
  };
}

/** Checks the `views` on a table, and all the views that they feed. */
export function findViewFaults(
  views: readonly MaterializedView[],
  table: Table,
  target: Target,
  tombstones: Tombstones,
): ViewFault[] {
  const follow = (chain: readonly MaterializedView[], inserts: Inserts): ViewFault[] =>
    chain.flatMap((view) => {
      const rows = throughView(view, inserts);
      return [findFault(view, rows, tombstones) ?? [], follow(view.next, rows)].flat();
    });
  return views.length > 0 ? follow(views, describeInserts(table, target)) : [];
}
