// The user's own statements: `preSql` and `postSql`.
import type { ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import { LABEL_CHANGED } from '../../common/write/shared-tables.js';
import { qualified } from '../dialect.js';
import type { WriterOptions } from '../options.js';
import type { SqlClient } from '../client/client.js';
import { tokensOf } from '../../common/sql-text/lexer.js';
import { TABLE_RULES } from './checks.js';
import { type Effect, effectsOn } from './effects.js';
import type { ScriptExecutor } from './script-executor.js';
import { type Target, tableFor } from './target.js';

export function scriptsOf(
  { dialect, address, database }: SqlClient,
  options: WriterOptions,
  stream: string,
): Scripts {
  const table = qualified(dialect, tableFor(dialect, options, stream));
  const fill = (statement: string): string =>
    tokensOf(statement, dialect.syntax)
      .map(({ kind, source }) =>
        (kind === 'quoted' ? source.slice(1, -1) : source) === '{table}' ? table : source,
      )
      .join('');
  return {
    scope: `${address}/${database}`,
    table,
    preSql: options.preSql?.map(fill) ?? [],
    postSql: options.postSql?.map(fill) ?? [],
  };
}

export interface ScriptedTable {
  /** Empty while it is not known. */
  schema: string;
  create(): Promise<unknown>;
}

function effectsOfPreSql(
  { request, name, dialect }: Target,
  schema: string,
): { statement: string; effects: Effect[] }[] {
  return (request.preSql ?? [])
    .map((statement) => ({ statement, effects: effectsOn({ ...name, schema }, statement, dialect.syntax) }))
    .filter(({ effects }) => effects.length > 0);
}

export function scriptRunner(executor: ScriptExecutor, target: Target, table: ScriptedTable): ScriptRunner {
  const judged = effectsOfPreSql(target, table.schema);
  const first = (effect: Effect): string | undefined =>
    judged.find(({ effects }) => effects.includes(effect))?.statement;
  const statement = first('empties') ?? first('deletes');
  return {
    destructiveStatement:
      statement === undefined ? undefined : { statement, total: first('empties') !== undefined },
    deferredRules: [
      ...(first('empties') === undefined ? [] : [LABEL_CHANGED]),
      ...(first('redefines') === undefined ? [] : [...TABLE_RULES.map(({ rule }) => rule), 'column-missing']),
    ],
    async prepare() {
      if (!judged[0]?.effects.includes('creates')) await table.create();
    },
    execute: (each) => executor.execute(each),
    instance: async () => (await target.dialect.table(executor.ask, target.name))?.stamp ?? null,
  };
}
