// Runs the statements of `preSql` and `postSql`.
import type { ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import {
  buildScripts,
  createsTable,
  statementId,
  stillRunningError,
  summarizePreSql,
} from '../../common/write/scripts.js';
import { TABLE_RULES } from './checks/table-rules.js';
import { createDatabase, createTable } from './schema/ddl.js';
import { DESIGN_RULES } from './checks/design-rules.js';
import { effectsOn } from './effects.js';
import { errorCode } from '../client/errors.js';
import type { Options } from './options.js';
import type { ClickHouseServer } from '../client/server.js';
import { querySizeSettings } from '../client/settings.js';
import { qualified } from '../sql/quote.js';
import { hasDatabase, instanceOf, readTable, type Table } from '../sql/catalog.js';
import { OPTIONS_DIFFER } from './checks/table-options.js';
import { type Target, tableFor } from './target.js';
import { lexer, significantTokens } from '../sql/lexer.js';

const ALREADY_RUNNING = 216;

export function scriptsFor(server: ClickHouseServer, options: Options, stream: string): Scripts {
  const table = qualified(tableFor(options.table, server.database, stream));
  return buildScripts(server, lexer, table, options);
}

async function execute(server: ClickHouseServer, job: string, statement: string): Promise<void> {
  const [verb, object] = significantTokens(statement).map(({ source }) => source.toUpperCase());
  const settings = {
    // A mutation must have finished before the next statement or the load begins.
    mutations_sync: '2',
    // The database may not exist until this statement has created it.
    ...(!(verb === 'CREATE' && object === 'DATABASE') && { database: server.database }),
  };
  try {
    await server.send(statement, {
      settings,
      id: `tidemark-${statementId(job, server.database, statement, 32)}`,
    });
  } catch (error) {
    throw errorCode(error) === ALREADY_RUNNING ? stillRunningError('ClickHouse', error) : error;
  }
}

/** `table` is the table as it will be after the destination has been prepared. */
export function createScriptRunner(
  server: ClickHouseServer,
  target: Target,
  table: Table,
  preSql: string[],
): ScriptRunner {
  // The rows of a Distributed table are in its local table, so a statement about either one counts.
  const tables = table.local ? [table, table.local] : [table];
  return {
    ...summarizePreSql(
      preSql,
      (statement) => tables.flatMap((each) => effectsOn(each, statement, server.database)),
      { afterRedefining: [...[...TABLE_RULES, ...DESIGN_RULES].map(({ rule }) => rule), OPTIONS_DIFFER] },
    ),
    async prepare() {
      if (await readTable(server, table)) return;
      const { cluster } = target.options;
      if (cluster || !(await hasDatabase(server, table))) await server.send(createDatabase(table, cluster));
      if (createsTable(preSql, (statement) => effectsOn(table, statement, server.database))) return;
      const create = createTable(table, cluster);
      await server.send(create, { settings: querySizeSettings(create) });
    },
    execute: (statement) => execute(server, target.job, statement),
    async instance() {
      const found = await readTable(server, table);
      return found ? (instanceOf(found) ?? '') : null;
    },
  };
}
