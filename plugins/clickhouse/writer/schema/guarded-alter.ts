// Sends an ALTER so that it changes a column's type only if no other process has changed it first.
//
// Two jobs, or two hosts of one job, may plan different types for one column. The later ALTER would then cut the values
// that the other process has stored. ClickHouse has no conditional ALTER, but a statement fails as a whole if it drops a
// constraint that is gone, or adds one that exists. So each change of a type replaces a constraint that has a random name.
// The constraints restrict nothing.
import { randomBytes } from 'node:crypto';
import { SyncError } from '../../../../src/plugin/index.js';
import { isForbidden } from '../../client/errors.js';
import type { ClickHouseServer } from '../../client/server.js';
import { catalogRows, columnNamed, readTable, type Table } from '../../sql/catalog.js';
import { significantTokens } from '../../sql/lexer.js';
import { identifier } from '../../sql/quote.js';
import type { Target } from '../target.js';
import type { Alteration } from './alteration.js';
import { alterTable } from './ddl.js';

/** A table's first change has no constraint to drop, so it adds this one, which stays. The random names start with it. */
const FIRST_CONSTRAINT = '_tidemark_types';

type Settings = Parameters<ClickHouseServer['sendLong']>[1];

async function readConstraints(server: ClickHouseServer, table: Table): Promise<string[]> {
  const [row] = await server.rows<{ text: string }>(
    `SELECT create_table_query AS text ${catalogRows('tables', table)}`,
  );
  const words = significantTokens(row?.text ?? '').map(({ source }) => source);
  return words.filter(
    (word, index) => words[index - 1] === 'CONSTRAINT' && word.startsWith(FIRST_CONSTRAINT),
  );
}

/** The commands that succeed only on a table that still has the constraints `seen`. */
function replaceConstraint(seen: string[], next: string): string[] {
  const dropped = seen.filter((name) => name !== FIRST_CONSTRAINT);
  const added = seen.includes(FIRST_CONSTRAINT) ? [next] : [FIRST_CONSTRAINT, next];
  return [
    ...dropped.map((name) => `DROP CONSTRAINT ${identifier(name)}`),
    ...added.map((name) => `ADD CONSTRAINT ${identifier(name)} ASSUME 1`),
  ];
}

/** The comment counts too, because it says which values the column may hold. */
function isSameColumn(before: Table, after: Table, name: string): boolean {
  const [one, other] = [columnNamed(before, name), columnNamed(after, name)];
  return one?.type === other?.type && one?.comment === other?.comment;
}

/**
 * Sends the alterations as one statement. `table` must be what the server gave when they were planned. Returns false, and
 * changes nothing, if another process has changed a type since then. The caller must then read the table and plan again.
 */
export async function alterUnlessOutdated(
  table: Table,
  alterations: readonly Alteration[],
  target: Target,
  settings?: Settings,
): Promise<boolean> {
  const { server } = target;
  const send = async (commands: string[] = []): Promise<true> => {
    await server.sendLong(alterTable(table, alterations, target, commands), settings);
    return true;
  };
  const retyped = alterations.filter(({ isRetyping }) => isRetyping);
  if (retyped.length === 0) return send();

  // The constraints are read before the columns. So a change that the columns do not show makes the statement fail.
  const seen = await readConstraints(server, table);
  const now = await readTable(server, table);
  if (now && !retyped.every(({ column }) => isSameColumn(table, now, column.name))) return false;
  const next = `${FIRST_CONSTRAINT}_${randomBytes(8).toString('hex')}`;
  try {
    return await send(replaceConstraint(seen, next));
  } catch (error) {
    // A login that may alter only columns has no way to guard the change. `sync check` names the grant.
    if (isForbidden(error)) return send();
    if (SyncError.from(error).kind === 'transient') throw error;
    const wasOvertaken = (await readConstraints(server, table)).some(
      (name) => name !== FIRST_CONSTRAINT && name !== next && !seen.includes(name),
    );
    if (wasOvertaken) return false;
    throw error;
  }
}
