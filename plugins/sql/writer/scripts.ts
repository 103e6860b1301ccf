// Runs the statements of `preSql` and `postSql`.
import type { PluginContext, ScriptRunner } from '../../../src/plugin/index.js';
import {
  createsTable,
  type EffectFinder,
  statementId,
  stillRunningError,
  summarizePreSql,
} from '../../common/write/scripts.js';
import { type SqlSession, SqlClient, textRows } from '../client/client.js';
import { poolerRefusal } from '../client/session.js';
import type { QueryResult, Pooling, QueryText } from '../dialect.js';
import type { WriterOptions } from './options.js';
import { COLUMN_MISSING, TABLE_RULES } from './checks.js';
import { effectsOn } from './effects.js';
import type { Target } from './target.js';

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
  const afterRedefining = [...TABLE_RULES.map(({ rule }) => rule), COLUMN_MISSING];
  return {
    ...summarizePreSql(preSql, findEffects, { afterRedefining }),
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
    const { dialect, database } = this.server;
    const lockName = statementId(this.context.job, database, statement, 15);
    const pooling = await this.pooling();
    if (!pooling)
      return this.direct.withConnection(async (session) => {
        await this.takeLock(session, dialect.lock(lockName));
        await session.query(statement);
        await session.query(`SELECT ${dialect.unlock}`);
      });

    const { sql, settings, needs } = pooling.analyzeStatement(statement);
    // Statements such as VACUUM change no rows, so they are safe without the lock.
    if (needs === 'autocommit') {
      await this.server.withConnection((session) => session.query(sql));
      return;
    }
    await this.server.transaction(async (session) => {
      await this.takeLock(session, pooling.lock(lockName));
      await this.queryWithSettings(session, sql);
    });
    this.settings.push(...settings);
  }

  /** Reads the catalog with the search path that the statements so far have set. */
  readonly queryText: QueryText = async (sql) => {
    if (!(await this.pooling())) return this.direct.queryText(sql);
    return textRows((await this.server.transaction((session) => this.queryWithSettings(session, sql))).rows);
  };

  close(): void {
    this.direct.close();
  }

  private async pooling(): Promise<Pooling | undefined> {
    return (await this.server.isPooled()) ? this.server.dialect.pooling : undefined;
  }

  private async queryWithSettings(session: SqlSession, sql: string): Promise<QueryResult> {
    for (const setting of this.settings) await session.query(setting);
    return session.query(sql);
  }

  /** If the statement of a killed run is still running, its connection still holds the lock. */
  private async takeLock(session: SqlSession, expression: string): Promise<void> {
    const { rows } = await session.query(`SELECT ${expression}`);
    if (rows[0]?.[0]?.toString() !== '1') throw stillRunningError(this.server.dialect.title);
  }
}
