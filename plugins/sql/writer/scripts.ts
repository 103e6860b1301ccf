// Runs the statements of `preSql` and `postSql`.
import type { PluginContext, ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import {
  buildScripts,
  createsTable,
  type EffectFinder,
  statementId,
  stillRunningError,
  summarizePreSql,
} from '../../common/write/scripts.js';
import { type Send, SqlClient, textRows } from '../client/client.js';
import { poolerRefusal } from '../client/session.js';
import { type QueryText, type Pooling, qualified } from '../dialect.js';
import type { WriterOptions } from './options.js';
import { COLUMN_MISSING, TABLE_RULES } from './checks.js';
import { effectsOn } from './effects.js';
import { type Target, tableFor } from './target.js';

export function scriptsFor(client: SqlClient, options: WriterOptions, stream: string): Scripts {
  const { dialect } = client;
  return buildScripts(client, dialect.lexer, qualified(dialect, tableFor(dialect, options, stream)), options);
}

/** `schema` is that of the table, and is empty while it is not known. */
export function createScriptRunner(
  executor: ScriptExecutor,
  target: Target,
  schema: string,
  createTable: () => Promise<unknown>,
): ScriptRunner {
  const { preSql = [] } = target.request;
  const findEffects: EffectFinder = (statement) =>
    effectsOn({ ...target.name, schema }, statement, target.dialect.lexer);
  return {
    ...summarizePreSql(preSql, findEffects, {
      afterRedefining: [...TABLE_RULES.map(({ rule }) => rule), COLUMN_MISSING],
    }),
    async prepare() {
      if (!createsTable(preSql, findEffects)) await createTable();
    },
    execute: (each) => executor.execute(each),
    instance: async () => (await target.dialect.table(executor.queryText, target.name))?.stamp ?? null,
  };
}

/**
 * On a direct connection, the statements run as they are written, in a session that serves nothing else. Behind a
 * pooler, each runs in a transaction of its own, which first repeats the settings of the statements before it.
 */
export class ScriptExecutor {
  /** This client connects only when there is no pooler. */
  private readonly direct: SqlClient;
  /** What earlier statements have set behind a pooler, in the form that lasts for one transaction. */
  private readonly settings: string[] = [];

  constructor(
    private readonly server: SqlClient,
    private readonly options: WriterOptions,
    private readonly context: PluginContext,
  ) {
    this.direct = new SqlClient(server.dialect, 'writer', options, context, 'session');
  }

  /** Refuses a statement that cannot run behind the pooler, if there is one. Call it before anything is written. */
  async check(): Promise<void> {
    const { session = [], preSql = [], postSql = [] } = this.options;
    const pooling = preSql.length + postSql.length > 0 ? await this.pooling() : undefined;
    if (!pooling) return;
    let changesNamesOrRights = session.some((sql) => pooling.analyzeStatement(sql).changesNamesOrRights);
    for (const [key, statements] of Object.entries({ preSql, postSql }))
      for (const [index, sql] of statements.entries()) {
        const statement = pooling.analyzeStatement(sql);
        const subject = `Statement ${index + 1} of \`${key}\``;
        if (statement.needs === 'session')
          throw poolerRefusal(
            `${subject} needs a session that outlasts its transaction`,
            this.server.title,
            'Put the statements that belong together into one text, make temporary tables ON COMMIT DROP',
          );
        if (statement.needs === 'autocommit' && changesNamesOrRights)
          throw poolerRefusal(
            `${subject} cannot run in a transaction, and so needs the search path or the role set for the session`,
            this.server.title,
            'Set them for the user with ALTER ROLE … SET instead of in the job',
          );
        changesNamesOrRights ||= statement.changesNamesOrRights;
      }
  }

  async execute(statement: string): Promise<void> {
    const pooling = await this.pooling();
    await (pooling ? this.executePooled(statement, pooling) : this.executeDirectly(statement));
  }

  /** Reads the catalog with the search path that the statements so far have set. */
  readonly queryText: QueryText = async (sql) => {
    if (!(await this.pooling())) return this.direct.queryText(sql);
    return this.server.transaction(async (send) => {
      await this.repeatSettings(send);
      return textRows((await send((connection) => connection.query(sql))).rows);
    });
  };

  close(): void {
    this.direct.close();
  }

  private async pooling(): Promise<Pooling | undefined> {
    return (await this.server.isPooled()) ? this.server.dialect.pooling : undefined;
  }

  private executeDirectly(statement: string): Promise<void> {
    const { dialect } = this.server;
    return this.direct.withConnection(async (send) => {
      await this.takeLock(send, dialect.lock(this.lockName(statement)));
      await send((connection) => connection.query(statement));
      await send((connection) => connection.query(`SELECT ${dialect.unlock}`));
    });
  }

  private async executePooled(statement: string, pooling: Pooling): Promise<void> {
    const { sql, settings, needs } = pooling.analyzeStatement(statement);
    // Statements such as VACUUM change no rows, so they are safe without the lock.
    if (needs === 'autocommit') {
      await this.server.withConnection((send) => send((connection) => connection.query(sql)));
      return;
    }
    await this.server.transaction(async (send) => {
      await this.takeLock(send, pooling.lock(this.lockName(statement)));
      await this.repeatSettings(send);
      await send((connection) => connection.query(sql));
    });
    this.settings.push(...settings);
  }

  private async repeatSettings(send: Send): Promise<void> {
    for (const setting of this.settings) await send((connection) => connection.query(setting));
  }

  private lockName(statement: string): string {
    return statementId(this.context.job, this.server.database, statement, 15);
  }

  /** If the statement of a killed run is still running, its connection still holds the lock. */
  private async takeLock(send: Send, expression: string): Promise<void> {
    const { rows } = await send((connection) => connection.query(`SELECT ${expression}`));
    if (rows[0]?.[0]?.toString() !== '1') throw stillRunningError(this.server.dialect.title);
  }
}
