// Lists the tables that hold a stream's values: the one in use, its history, and those that rebuilds have left.
import type { ErasedTable } from '../../../../src/plugin/index.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { findBuilds } from '../../sql/builds.js';
import { hasColumn, readTable, type Table } from '../../sql/catalog.js';
import { findHistoryTable } from '../history/location.js';
import { ownRowsCondition } from '../queries.js';
import type { Target } from '../target.js';

export interface Holder {
  role: Exclude<ErasedTable['role'], 'unfinished'>;
  table: Table;
  /** The stream at this table. */
  target: Target;
  /** The SQL condition for the stream's rows. */
  ownRows: string;
}

export interface Holders {
  holders: Holder[];
  /** The table of an unfinished rebuild. It has no rows of its own, so it can be dropped whole. */
  unfinished: Table | undefined;
  /** Whether a rebuild or an undo has begun, and has not swapped its table in. */
  isRebuilding: boolean;
}

/** Reads the tables as they are now. One that cannot have rows of the stream is left out. */
export async function findHolders(target: Target): Promise<Holders> {
  const { server, name } = target;
  const live = await readTable(server, target.table);
  const [history, { kept, next }] = await Promise.all([
    findHistoryTable(target),
    findBuilds(server, name, live),
  ]);
  // The table that an undo is returning to is the only copy of the old layout, so it is treated like a kept one.
  const isUndo = next?.metadata?.build?.isUndo === true;

  const holder = (role: Holder['role'], table: Table | undefined): Holder[] => {
    if (!table) return [];
    const there = role === 'table' ? target : target.at(table, table);
    // The rows of a history have the labels that they have in the table.
    const labelled = role === 'history' && live && hasColumn(live, SOURCE) === hasColumn(table, SOURCE);
    const ownRows = ownRowsCondition(labelled ? live : table, there);
    return ownRows === undefined ? [] : [{ role, table, target: there, ownRows }];
  };
  return {
    holders: [
      ...holder('table', live),
      ...holder('history', history),
      ...[...kept, isUndo ? next : undefined].flatMap((table) => holder('kept', table)),
    ],
    unfinished: isUndo ? undefined : next,
    isRebuilding: next !== undefined,
  };
}
