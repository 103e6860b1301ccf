// The user's own statements: `preSql` and `postSql`.
import { createHash } from 'node:crypto';
import { type ScriptRunner, type Scripts, SyncError } from '../../../src/plugin/index.js';
import { LABEL_CHANGED } from '../../common/write/shared-tables.js';
import { TABLE_RULES } from './checks/table-rules.js';
import { createDatabase, createTable } from './schema/ddl.js';
import { DESIGN_RULES } from './checks/design-rules.js';
import { type Effect, effectsOn } from './effects.js';
import { codeOf } from '../client/errors.js';
import type { Options } from './options.js';
import type { ClickHouseServer } from '../client/server.js';
import { querySizeSettings } from '../client/settings.js';
import { qualified } from '../sql/quote.js';
import { hasDatabase, instanceOf, readTable, type Table } from '../sql/catalog.js';
import { OPTIONS_DIFFER } from './checks/table-options.js';
import { type Target, tableFor } from './target.js';
import { significantTokens, tokensOf } from '../sql/lexer.js';

const ALREADY_RUNNING = 216;

export function scriptsOf(server: ClickHouseServer, options: Options, stream: string): Scripts {
  const table = qualified(tableFor(options.table, server.database, stream));
  // In a string, {table} is the server's own macro, as in the path of a replicated table.
  const fill = (statement: string): string =>
    tokensOf(statement)
      .map(({ source }) => (/^[`"]?\{table\}[`"]?$/.test(source) ? table : source))
      .join('');
  return {
    scope: `${server.address}/${server.database}`,
    table,
    preSql: (options.preSql ?? []).map(fill),
    postSql: (options.postSql ?? []).map(fill),
  };
}

async function execute(server: ClickHouseServer, job: string, statement: string): Promise<void> {
  const [verb, object] = significantTokens(statement).map(({ source }) => source.toUpperCase());
  const settings = {
    // What a statement changes must have changed when the next one, or the load, begins.
    mutations_sync: '2',
    ...(!(verb === 'CREATE' && object === 'DATABASE') && { database: server.database }),
  };
  // The server refuses a second query with this id, while that of a killed run is still at work.
  const id = createHash('sha256').update(`${job}\n${server.database}\n${statement}`).digest('hex');
  try {
    await server.send(statement, { settings, id: `tidemark-${id.slice(0, 32)}` });
  } catch (error) {
    if (codeOf(error) !== ALREADY_RUNNING) throw error;
    throw new SyncError('transient', 'ClickHouse is still running it for an earlier run.', { cause: error });
  }
}

/** `table` is as it will be once prepared. */
export function scriptRunner(
  server: ClickHouseServer,
  target: Target,
  table: Table,
  preSql: string[],
): ScriptRunner {
  const judged = preSql.map((statement) => ({
    statement,
    effects: [table, table.local ?? []].flat().flatMap((each) => effectsOn(each, statement, server.database)),
  }));
  const first = (effect: Effect): string | undefined =>
    judged.find(({ effects }) => effects.includes(effect))?.statement;
  const erases = first('empties') ?? first('deletes');
  const [firstEffects] = preSql
    .map((each) => effectsOn(table, each, server.database))
    .filter(({ length }) => length > 0);

  return {
    destructiveStatement:
      erases === undefined ? undefined : { statement: erases, total: first('empties') !== undefined },
    deferredRules: [
      ...(first('empties') === undefined ? [] : [LABEL_CHANGED]),
      ...(first('redefines') === undefined
        ? []
        : [...[...TABLE_RULES, ...DESIGN_RULES].map(({ rule }) => rule), OPTIONS_DIFFER]),
    ],
    async prepare() {
      if (await readTable(server, table)) return;
      const { cluster } = target.options;
      if (cluster || !(await hasDatabase(server, table))) await server.send(createDatabase(table, cluster));
      const create = createTable(table, cluster);
      if (!firstEffects?.includes('creates'))
        await server.send(create, { settings: querySizeSettings(create) });
    },
    execute: (statement) => execute(server, target.job, statement),
    async instance() {
      const found = await readTable(server, table);
      return found ? (instanceOf(found) ?? '') : null;
    },
  };
}
