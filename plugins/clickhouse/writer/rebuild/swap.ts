// Gives the new table the place of the old one, in one statement.
//
// EXCHANGE TABLES is its own inverse, and a statement whose reply was lost may still arrive at any time. So each attempt
// exchanges through a name that is used only once. When that name has been cleared away, no earlier statement can run.
import { randomBytes } from 'node:crypto';
import { SyncError } from '../../../../src/plugin/index.js';
import type { ClickHouseServer } from '../../client/server.js';
import { hasColumn, readTable, type Table } from '../../sql/catalog.js';
import { displayName, literal, qualified, type TableName } from '../../sql/quote.js';
import type { Target } from '../target.js';
import { createView, defineViews } from '../view/definition.js';
import { newStorageName } from './placement.js';

const SWAP_SUFFIX = /_swap_[0-9a-f]{12}$/;

function swapNameFor({ database, name }: TableName): TableName {
  return { database, name: `${name}_swap_${randomBytes(6).toString('hex')}` };
}

async function rename(server: ClickHouseServer, from: TableName, to: TableName): Promise<void> {
  await server.send(`RENAME TABLE ${qualified(from)} TO ${qualified(to)}`);
}

/** A table under a swap name gets the name that this was made from. A view there is no longer needed. */
export async function clearSwapNames({ server, name: { database, name: queried } }: Target): Promise<void> {
  const found = await server.rows<{ name: string; engine: string }>(
    `SELECT name, engine FROM system.tables WHERE database = ${literal(database)} AND match(name, ${literal(SWAP_SUFFIX.source)})`,
  );
  for (const { name, engine } of found) {
    const original = name.replace(SWAP_SUFFIX, '');
    if (/^_tidemark\d*_(.*)$/s.exec(original)?.[1] !== queried) continue;
    if (engine === 'View') await server.send(`DROP VIEW ${qualified({ database, name })}`);
    else await rename(server, { database, name }, { database, name: original });
  }
}

/** Exchanges the table with whatever has the name `place`. */
async function exchangeTable({ server }: Target, next: Table, place: TableName): Promise<void> {
  const swapName = swapNameFor(next);
  await rename(server, next, swapName);
  if ((await readTable(server, swapName))?.uuid !== next.uuid)
    throw new SyncError('transient', `${displayName(next)} was renamed during the swap.`);
  await server.send(`EXCHANGE TABLES ${qualified(place)} AND ${qualified(swapName)}`);
}

/** A view fails if it names a column that its table lacks, so the view of the option `view` loses those first. */
async function narrowOptionalView(target: Target, old: Table, next: Table): Promise<void> {
  const columns = old.columns.filter(({ name }) => hasColumn(next, name));
  const view = defineViews({ ...old, columns }, target).find(({ name }) => name !== target.name.name);
  const found = view && columns.length < old.columns.length && (await readTable(target.server, view));
  if (found && view.isOwn(found)) await target.server.sendLong(createView(view, true, undefined));
}

/**
 * `target` is the stream at the old table. With `keepsStorageName`, the view stays and the tables behind it are
 * exchanged. The caller must clear the swap names before and after, and must have checked that `old` is still in use.
 */
export async function swapTables(
  target: Target,
  { old, next, keepsStorageName }: { old: Table; next: Table; keepsStorageName: boolean },
): Promise<void> {
  const { server, name } = target;
  await narrowOptionalView(target, old, next);
  if (keepsStorageName) return exchangeTable(target, next, old);
  if (next.metadata?.view === undefined) return exchangeTable(target, next, name);

  const view = defineViews(next, { name })[0]!;
  if (target.hasView) {
    await server.sendLong(createView(view, true, undefined));
    return;
  }
  // CREATE OR REPLACE would drop the plain table that has the view's name.
  const swapName = swapNameFor(await newStorageName(target));
  await server.sendLong(createView({ ...view, ...swapName }, false, undefined));
  await server.send(`EXCHANGE TABLES ${qualified(name)} AND ${qualified(swapName)}`);
}
