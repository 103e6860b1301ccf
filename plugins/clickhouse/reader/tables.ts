import { closestMatch, formatList, SyncError } from '../../../src/plugin/index.js';
import { matchNames } from '../../common/read/streams.js';
import type { ClickHouseServer } from '../client/server.js';
import { literal } from '../sql/quote.js';
import type { Options } from './options.js';

/** Without the tables that hold a materialized view's rows. */
async function tableNames(server: ClickHouseServer): Promise<string[]> {
  const rows = await server.rows<{ name: string }>(
    `SELECT name FROM system.tables WHERE database = ${literal(server.database)} AND name NOT LIKE '.inner%' ORDER BY name`,
  );
  return rows.map(({ name }) => name);
}

export async function streamNames(
  server: ClickHouseServer,
  { table, tables, name }: Options,
): Promise<string[]> {
  await server.facts();
  if (!tables) return [table ?? name ?? 'query'];
  return matchNames(tables, await tableNames(server), `table of ${server.database}`);
}

export async function missingTable(server: ClickHouseServer, name: string): Promise<SyncError> {
  const names = await tableNames(server);
  const guess = closestMatch(name, names);
  return new SyncError('refused', `The database ${server.database} has no table named ${name}.`, {
    fix: guess ? `Did you mean ${guess}?` : `This user sees in it: ${formatList(names) || 'none'}.`,
    code: 'stream-missing',
  });
}
