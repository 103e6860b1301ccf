// The user's own statements: `preSql` and `postSql`.
import { createHash } from 'node:crypto';
import { type ScriptRunner, type Scripts, SyncError } from '../../../../src/plugin/index.js';
import { qualified } from '../dialect.js';
import type { WriterOptions } from '../options.js';
import type { Server } from '../server.js';
import { tokensOf } from '../tokens.js';
import { TABLE_RULES } from './checks.js';
import { type Effect, effectsOn } from './effects.js';
import { type Target, tableFor } from './target.js';

export function scriptsOf(
  { dialect, address, database }: Server,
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

/** The statement of a killed run may still be at work. Its connection then still holds the lock. */
function execute(server: Server, job: string, statement: string): Promise<void> {
  const { dialect, database } = server;
  const lock = createHash('sha256').update([job, database, statement].join('\n')).digest('hex').slice(0, 15);
  return server.using(async (send) => {
    const { rows } = await send((connection) => connection.query(`SELECT ${dialect.lock(lock)}`));
    if (rows[0]?.[0]?.toString() !== '1')
      throw new SyncError('transient', `${dialect.title} is still running it for an earlier run.`);
    await send((connection) => connection.query(statement));
    await send((connection) => connection.query(`SELECT ${dialect.unlock}`));
  });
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

/** `server` is the scripts' own, so that a SET holds for the statements after it, and for nothing else. */
export function scriptRunner(server: Server, target: Target, table: ScriptedTable): ScriptRunner {
  const judged = effectsOfPreSql(target, table.schema);
  const first = (effect: Effect): string | undefined =>
    judged.find(({ effects }) => effects.includes(effect))?.statement;
  const statement = first('empties') ?? first('deletes');
  return {
    erasure: statement === undefined ? undefined : { statement, total: first('empties') !== undefined },
    mayCure:
      first('redefines') === undefined ? [] : [...TABLE_RULES.map(({ rule }) => rule), 'column-missing'],
    async prepare() {
      if (!judged[0]?.effects.includes('creates')) await table.create();
    },
    execute: (each) => execute(server, target.job, each),
    instance: async () => (await target.dialect.table(server.ask, target.name))?.stamp ?? null,
  };
}
