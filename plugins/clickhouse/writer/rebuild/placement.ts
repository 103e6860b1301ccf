// Decides under which name the new table is built, and how it takes the place of the old one.
import { listOwnTables } from '../../sql/builds.js';
import type { Table } from '../../sql/catalog.js';
import type { TableName } from '../../sql/quote.js';
import { scriptsFor } from '../scripts.js';
import type { Target } from '../target.js';
import { concernsTable } from '../view/statements.js';
import { accessRules, type Dependents, describeReader } from './dependents.js';

/** A name such as `_tidemark2_orders`, with a number above all that are in use. The name of `except` counts as free. */
export async function newStorageName({ server, name }: Target, except?: Table): Promise<TableName> {
  const numbers = (await listOwnTables(server, name.database)).flatMap((table) => {
    const [, digits, rest] = /^_tidemark(\d+)_(.*)$/s.exec(table.name) ?? [];
    return rest === name.name && table.uuid !== except?.uuid ? Number(digits) : [];
  });
  return { ...name, name: `_tidemark${Math.max(1, ...numbers) + 1}_${name.name}` };
}

/** What would be lost, or would go on reading old rows, if the rows moved to a table of another name. */
export function boundToName(dependents: Dependents): string[] {
  return [...dependents.readers.map(describeReader), ...accessRules(dependents)];
}

/** What keeps a plain table from becoming a view. Any other view of the user's works on a view too. */
export function needsPlainTable(dependents: Dependents): string[] {
  const readers = dependents.readers.filter(
    ({ engine, text }) => engine !== 'View' || /\b(PREWHERE|SAMPLE)\b/.test(text),
  );
  return boundToName({ ...dependents, readers });
}

/** Whether the job would give a new stream of this name a view. */
export function prefersView({ server, options, stream, name, request }: Target): boolean {
  const { preSql, postSql } = scriptsFor(server, options, stream.name);
  const statements = [...(request.preSql ?? []), ...preSql, ...postSql];
  return options.table === undefined && !statements.some((statement) => concernsTable(statement, name));
}
