// Judges materialized views. A view sees every insert, so its target stays right only if it replaces rows by the key too.
import { engineArguments, splitAtKeywords } from './definition.js';
import { itemsOf, mentions } from './expression.js';
import { columnKeptBy, inputsOf, isSortedBy, shardingKeyOf, shardsAtRandom } from './placement.js';
import { deduplicates, isWritable, storageOf, type Table } from './table.js';
import { fallingVersionInput, versionOf } from './versions.js';
import type { View } from './views.js';

/** What the rows are like that reach a view. Each column has the name that it has at that point of a chain of views. */
export interface Inserts {
  /** The columns that say which document a row is. Undefined once one of them is lost. */
  key: string[] | undefined;
  /** The columns that an update never lowers. */
  rising: string[];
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
  /** Whether a document that is sent again counts twice. If not, only tombstones go wrong. */
  countsTwice: boolean;
}

const QUERY_PARTS = ['SELECT', 'FROM', 'PREWHERE', 'WHERE', 'HAVING'] as const;

/** The name under which a query passes a column on whole. */
function outputName(select: string, column: string | undefined): string | undefined {
  if (column === undefined) return undefined;
  const names = itemsOf(splitAtKeywords(select, QUERY_PARTS).SELECT ?? '').flatMap((item) => {
    if (/^(\S+\.)?\*/.test(item)) return mentions(item, column) ? [] : column;
    const { '': expression, AS: alias } = splitAtKeywords(item, ['AS']);
    return columnKeptBy(expression!) === column ? (columnKeptBy(alias ?? expression!) ?? []) : [];
  });
  return names.includes(column) ? column : names[0];
}

function throughView({ select }: View, { key, rising, version, deleted }: Inserts): Inserts {
  const keyNames = key?.map((name) => outputName(select, name));
  // A tombstone has no values in most columns, so a condition may drop it.
  const { PREWHERE, WHERE, HAVING } = splitAtKeywords(select, QUERY_PARTS);
  return {
    key: keyNames?.every((name) => name !== undefined) ? keyNames : undefined,
    rising: rising.flatMap((name) => outputName(select, name) ?? []),
    version: outputName(select, version),
    deleted: (PREWHERE ?? WHERE ?? HAVING) ? undefined : outputName(select, deleted),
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
