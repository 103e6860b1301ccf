// Decides which tables can be rebuilt. Every run may ask, so this file loads no other of its folder.
import { hasColumn, instanceOf, isUserTable, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { displayName } from '../../sql/quote.js';
import type { Target } from '../target.js';

/** Why a table cannot be rebuilt, as a sentence. Undefined if it can. */
export function whyNotRebuildable(table: Table, target: Target): string | undefined {
  const name = displayName(target.name);
  if (isUserTable(table)) return `Tidemark did not create ${name}, so the job does not say how to build it.`;
  if (table.metadata?.job !== target.job && !target.owns(table))
    return `The job ${table.metadata!.job} created ${name}, and only that job can rebuild it.`;
  if (target.stream.key.length === 0 || !hasColumn(table, VERSION) || !hasColumn(table, DELETED))
    return `The rows of ${name} have no key or no version, so those that only this table has cannot be found.`;
  if (target.request.accept.includes('table-duplicates'))
    return `${name} may keep several rows for a document, which a rebuild would make one.`;
  if (target.options.cluster !== undefined || instanceOf(table) === null)
    return `${name} is on a cluster, or in a database that is not Atomic, where it cannot be swapped in one step.`;
  return undefined;
}

/** Tells the user how to get a table that is as the job says. It continues "To apply it, ". */
export function howToReplace(table: Table, target: Target): string {
  return whyNotRebuildable(table, target) === undefined
    ? 'run `sync rebuild`, which keeps the table in use meanwhile'
    : 'name a new `writer.table` or drop this one, and then use `sync state reset`';
}
