import { SyncError } from '../../../src/plugin/index.js';
import { listed, nearest } from '../../../src/plugin/helpers/text.js';
import { matchNames } from '../../common/write/match-names.js';
import type { Server } from '../client/server.js';
import { literal } from '../sql/quote.js';
import type { Options } from './options.js';

/** Without the tables that hold a materialized view's rows. */
async function tableNames(server: Server): Promise<string[]> {
  const rows = await server.rows<{ name: string }>(
    `SELECT name FROM system.tables WHERE database = ${literal(server.database)} AND name NOT LIKE '.inner%' ORDER BY name`,
  );
  return rows.map(({ name }) => name);
}

export async function streamNames(server: Server, { table, tables, name }: Options): Promise<string[]> {
  await server.facts();
  if (!tables) return [table ?? name ?? 'query'];
  return matchNames(tables, await tableNames(server), `table of ${server.database}`);
}

export async function missingTable(server: Server, name: string): Promise<SyncError> {
  const names = await tableNames(server);
  const guess = nearest(name, names);
  return new SyncError('refused', `The database ${server.database} has no table named ${name}.`, {
    fix: guess ? `Did you mean ${guess}?` : `This user sees in it: ${listed(names) || 'none'}.`,
    code: 'stream-missing',
  });
}
