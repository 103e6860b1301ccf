// Judges materialized views. A view sees every insert, so its target stays right only if it replaces rows by the key too.
import { isNamedForCreation, versionGrows } from './creation-time.js';
import { isVolatile } from '../table/defaults.js';
import { engineArguments, splitAtKeywords } from '../../sql/definition.js';
import { splitList, mentions } from '../../sql/expression.js';
import {
  columnKeptBy,
  inputsOf,
  isSortedBy,
  partitionKeyOf,
  shardingKeyOf,
  shardsAtRandom,
} from '../table/placement.js';
import { deduplicates, isWritable, storageOf, type Table } from '../../sql/catalog.js';
import { tokenize } from '../../sql/lexer.js';
import { fallingVersionInput, versionOf } from '../table/versions.js';
import type { View } from './views.js';

/** What the rows are like that reach a view. Each column has the name that it has at that point of a chain of views. */
export interface Inserts {
  /** The columns that say which document a row is. Undefined once one of them is lost. */
  key: string[] | undefined;
  /** The columns that an update never lowers. */
  rising: string[];
  /** Those that each update raises. */
  growing: string[];
  /** The columns that can differ between two states of one document. */
  changing: string[];
  /** Those of them that hold the time of creation, or are made of nothing else. */
  creationTimes: string[];
  /** A changing column that a view has tested, here or earlier in the chain. An update can then fail to arrive. */
  conditionOn: string | undefined;
  /** Tidemark's version column, and the one that marks a tombstone. */
  version: string | undefined;
  deleted: string | undefined;
}

/** Why the job writes tombstones: for deleted documents, or only for the old rows of documents that have moved. */
export type Tombstones = 'deletes' | 'moves' | 'none';

export interface ViewFault {
  view: View;
  /** Completes a sentence that starts with the name of the view. */
  reason: string;
  /** Whether a document that is sent again counts twice. */
  countsTwice: boolean;
  /** Set if the row of an earlier state can outlast an update. With neither, only tombstones go wrong. */
  leavesOldRow?: boolean;
}

const QUERY_PARTS = [
  'SELECT',
  'FROM',
  'PREWHERE',
  'WHERE',
  'GROUP BY',
  'HAVING',
  'ORDER BY',
  'LIMIT',
  'SETTINGS',
] as const;

/** The name under which a query passes a column on whole. */
function outputName(select: string, column: string | undefined): string | undefined {
  if (column === undefined) return undefined;
  const names = splitList(splitAtKeywords(select, QUERY_PARTS).SELECT ?? '').flatMap((item) => {
    if (/^(\S+\.)?\*/.test(item)) return mentions(item, column) ? [] : column;
    const { '': expression, AS: alias } = splitAtKeywords(item, ['AS']);
    return columnKeptBy(expression!) === column ? (columnKeptBy(alias ?? expression!) ?? []) : [];
  });
  return names.includes(column) ? column : names[0];
}

/** The names that can have changing values in a query: its changing columns, and the aliases of what it makes of them. */
function changingNames(select: string, columns: readonly string[]): { aliases: string[]; all: string[] } {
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
  return { aliases: [...aliases], all: [...found] };
}

/** The first of `changing` by which a document could stop meeting the condition. A lower end for a rising column cannot. */
function testedColumn(condition: string, changing: string[], rising: string[]): string | undefined {
  const terms = [''];
  let depth = 0;
  for (const { source } of tokenize(condition)) {
    depth += Number(source === '(') - Number(source === ')');
    if (depth === 0 && (source === 'AND' || source === 'OR')) terms.push('');
    else terms.push(terms.pop()! + source);
  }
  const isLowerEnd = (term: string): boolean => {
    const [, column = '', end = ''] = /^\(?(\w+) >=? (.+)$/.exec(term.trim()) ?? [];
    return rising.includes(column) && !changing.some((name) => mentions(end, name));
  };
  return changing.find((name) => terms.some((term) => mentions(term, name) && !isLowerEnd(term)));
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
function conditionsOf(select: string, { changing, rising }: Inserts): { hasAny: boolean; tested?: string } {
  let names = changing;
  let hasAny = false;
  for (const query of nestedQueries(select)) {
    names = changingNames(query, names).all;
    const { PREWHERE, WHERE, HAVING } = splitAtKeywords(query, QUERY_PARTS);
    for (const condition of [PREWHERE, WHERE, HAVING].filter((each) => each !== undefined)) {
      hasAny = true;
      const tested = testedColumn(condition, names, rising);
      if (tested !== undefined) return { hasAny, tested };
    }
  }
  return { hasAny };
}

function throughView({ select }: View, inserts: Inserts): Inserts {
  const { key, rising, growing, changing, creationTimes, version, deleted } = inserts;
  const passedOn = (names: string[]): string[] => names.flatMap((name) => outputName(select, name) ?? []);
  const { aliases } = changingNames(select, changing);
  const keyNames = key?.map((name) => outputName(select, name));
  const { hasAny: hasCondition, tested } = conditionsOf(select, inserts);
  const others = changing.filter((name) => !creationTimes.includes(name));
  const madeOfOthers = changingNames(select, others).aliases;
  return {
    key: keyNames?.every((name) => name !== undefined) ? keyNames : undefined,
    rising: passedOn(rising),
    growing: passedOn(growing),
    changing: [...passedOn(changing), ...aliases],
    creationTimes: [...passedOn(creationTimes), ...aliases.filter((name) => !madeOfOthers.includes(name))],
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

function faultOf(
  { target }: View,
  rows: Inserts,
  tombstones: Tombstones,
): Omit<ViewFault, 'view'> | undefined {
  const twice = (reason: string): Omit<ViewFault, 'view'> => ({ reason, countsTwice: true });
  if (!target)
    return twice(
      'is hidden from this user, who lacks SHOW COLUMNS on it or on its target, and may count an updated document twice',
    );
  if (storageOf(target).engine === 'Null') return undefined;
  if (!rows.key || !replacesByKey(target, rows.key))
    return twice('takes an updated document twice, since its target does not replace rows by the key alone');
  const falling = fallingVersionInput(target, [...rows.rising, ...rows.key]);
  if (falling)
    return twice(`can keep the older state of a document, since its target chooses by ${falling.name}`);

  const stale = (reason: string): Omit<ViewFault, 'view'> => ({
    reason,
    countsTwice: false,
    leavesOldRow: true,
  });
  if (rows.conditionOn !== undefined)
    return stale(
      `keeps the old row of a document that no longer meets a view's condition on ${rows.conditionOn}`,
    );
  const newRowWins = versionGrows(target, rows.growing);
  const moving = inputsOf(partitionKeyOf(target), target).find((column) =>
    rows.changing.includes(column.name)
      ? !(newRowWins && (isNamedForCreation(column) || rows.creationTimes.includes(column.name)))
      : isVolatile(column.defaultExpression),
  );
  if (moving)
    return stale(
      `keeps the old row of a document whose ${moving.name} changes, since its target is partitioned by that`,
    );

  if (tombstones === 'none') return undefined;
  const isVersioned = columnKeptBy(versionOf(target)) === rows.version && rows.version !== undefined;
  if (tombstones === 'moves')
    return isVersioned
      ? undefined
      : {
          reason: 'takes the tombstone of an old row for the newest state of its document',
          countsTwice: false,
        };
  const [, flag = ''] = engineArguments(storageOf(target).definition);
  const hidesTombstones = isVersioned && rows.deleted !== undefined && columnKeptBy(flag) === rows.deleted;
  return hidesTombstones ? undefined : { reason: 'keeps the rows of deleted documents', countsTwice: false };
}

/** The views that go wrong, among `views` and all that they feed. */
export function viewFaults(views: readonly View[], inserts: Inserts, tombstones: Tombstones): ViewFault[] {
  return views.flatMap((view) => {
    const rows = throughView(view, inserts);
    const fault = faultOf(view, rows, tombstones);
    const later = viewFaults(view.next, rows, tombstones);
    return fault ? [{ view, ...fault }, ...later] : later;
  });
}
