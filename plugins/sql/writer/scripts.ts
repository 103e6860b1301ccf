// The user's own statements: `preSql` and `postSql`.
import type { ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import {
  buildScripts,
  createsTable,
  type EffectFinder,
  summarizePreSql,
} from '../../common/write/scripts.js';
import { qualified } from '../dialect.js';
import type { WriterOptions } from '../options.js';
import type { SqlClient } from '../client/client.js';
import { TABLE_RULES } from './checks.js';
import { effectsOn } from './effects.js';
import type { ScriptExecutor } from './script-executor.js';
import { type Target, tableFor } from './target.js';

export function scriptsOf(client: SqlClient, options: WriterOptions, stream: string): Scripts {
  const { dialect } = client;
  return buildScripts(client, dialect.lexer, qualified(dialect, tableFor(dialect, options, stream)), options);
}

export interface ScriptedTable {
  /** Empty while it is not known. */
  schema: string;
  create(): Promise<unknown>;
}

export function scriptRunner(executor: ScriptExecutor, target: Target, table: ScriptedTable): ScriptRunner {
  const { preSql = [] } = target.request;
  const findEffects: EffectFinder = (statement) =>
    effectsOn({ ...target.name, schema: table.schema }, statement, target.dialect.lexer);
  return {
    ...summarizePreSql(preSql, findEffects, {
      afterRedefining: [...TABLE_RULES.map(({ rule }) => rule), 'column-missing'],
    }),
    async prepare() {
      if (!createsTable(preSql, findEffects)) await table.create();
    },
    execute: (each) => executor.execute(each),
    instance: async () => (await target.dialect.table(executor.ask, target.name))?.stamp ?? null,
  };
}
