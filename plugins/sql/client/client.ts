import { formatDuration, type PluginContext, SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import { withTimeout } from '../../common/connection/timeout.js';
import type { Connection, Dialect, Login, QueryText } from '../dialect.js';
import type { Row, SqlType, TextRow } from '../types.js';
import { classify, lacksTls } from './errors.js';
import { buildLogins, type LoginOptions } from './login.js';
import {
  poolerRefusal,
  type SessionOptions,
  type SessionSetup,
  sessionSetup,
  type SettingScope,
} from './session.js';

/** A borrowed connection. Its requests have a timeout, and their errors are classified. */
export type SqlSession = Required<Pick<Connection, 'query' | 'store' | 'names' | 'types' | 'isProxied'>>;

/** A reader has nothing to commit, and a rollback also undoes any setting that the user's query made. */
const END: Record<Role, string> = { reader: 'ROLLBACK', writer: 'COMMIT' };

const addressOf = ({ host, port }: Login): string => `${host}:${port}`;

export function textRows(rows: Row[]): TextRow[] {
  return rows.map((row) => row.map((cell) => cell?.toString() ?? null));
}

/** The connections to one server. Every request has a timeout, and every error is classified. */
export class SqlClient {
  /** The address of the first URL. State uses it, whichever URL answers. */
  readonly address: string;
  readonly database: string;
  private readonly logins: Login[];
  private readonly setup: SessionSetup;
  /** The first login that answered. All later connections use it, so that no read sees older data than an earlier one. */
  private chosen: Login | undefined;
  private readonly connections = new Set<Connection>();
  private readonly idle: Connection[] = [];

  constructor(
    readonly dialect: Dialect,
    private readonly role: Role,
    private readonly options: LoginOptions & SessionOptions,
    private readonly context: PluginContext,
    scope: SettingScope = 'transaction',
  ) {
    this.logins = buildLogins(dialect, options, context.directory);
    this.address = addressOf(this.logins[0]!);
    this.database = this.logins[0]!.database;
    this.setup = sessionSetup(dialect, role, options, scope);
  }

  /** The address that answered. */
  get current(): string {
    return this.chosen ? addressOf(this.chosen) : this.address;
  }

  /** The server's name in messages. */
  get title(): string {
    return `${this.dialect.title} at ${this.current}`;
  }

  /** Whether a pooler may give the session to another client after each transaction. */
  isPooled(): Promise<boolean> {
    return this.withConnection((session) => session.isProxied());
  }

  /** Runs `work` in a transaction, with the settings that exact values depend on. A failure rolls it back. */
  transaction<Result>(work: (session: SqlSession) => Promise<Result>): Promise<Result> {
    return this.withConnection(async (session) => {
      await session.query(this.setup.begin);
      const result = await work(session);
      await session.query(END[this.role]);
      return result;
    });
  }

  /** Lends a connection outside any transaction, and so without the settings of one. It is closed if `work` fails. */
  async withConnection<Result>(work: (session: SqlSession) => Promise<Result>): Promise<Result> {
    const connection = await this.borrow();
    try {
      const result = await work({
        query: (sql) => this.guarded(connection.query(sql)),
        store: (sql) => this.guarded(connection.store?.(sql) ?? connection.query(sql)),
        names: (sql) => this.guarded(connection.names(sql)),
        types: (sql) => this.guarded(connection.types(sql)),
        isProxied: () => this.guarded(this.hasPooler(connection)),
      });
      this.idle.push(connection);
      return result;
    } catch (error) {
      this.discard(connection);
      throw error;
    }
  }

  async rows(sql: string): Promise<Row[]> {
    return (await this.transaction((session) => session.query(sql))).rows;
  }

  readonly queryText: QueryText = async (sql) => textRows(await this.rows(sql));

  async number(sql: string): Promise<number> {
    return Number((await this.queryText(sql))[0]?.[0]);
  }

  async listTables(): Promise<string[]> {
    return (await this.queryText(this.dialect.tablesQuery)).map(([name]) => name!);
  }

  /** Asks for the types of some expressions, without reading a row. `from` is the SQL after FROM. */
  fetchTypes(expressions: string[], from: string): Promise<SqlType[]> {
    const probe = `SELECT ${expressions.join(', ')} FROM ${from} LIMIT 0`;
    return this.transaction((session) => session.types(probe));
  }

  async *stream(sql: string): AsyncGenerator<Row[]> {
    const connection = await this.borrow();
    let isDone = false;
    try {
      await this.guarded(connection.query(this.setup.begin));
      const chunks = connection.stream(sql)[Symbol.asyncIterator]();
      for (let next; !(next = await this.guarded(chunks.next())).done;) yield next.value;
      await this.guarded(connection.query(END[this.role]));
      isDone = true;
    } finally {
      if (isDone) this.idle.push(connection);
      else this.discard(connection);
    }
  }

  close(): void {
    for (const connection of this.connections) this.discard(connection);
    this.idle.length = 0;
  }

  private discard(connection: Connection): void {
    this.connections.delete(connection);
    connection.close();
  }

  private async borrow(): Promise<Connection> {
    for (let connection; (connection = this.idle.pop());) {
      if (connection.isOpen) return connection;
      this.discard(connection);
    }
    let failure: unknown;
    for (const login of this.chosen ? [this.chosen] : this.logins) {
      try {
        const connection = await this.connect(login);
        if ((this.chosen ??= login) === login) return connection;
        this.discard(connection);
        return await this.borrow();
      } catch (error) {
        if (SyncError.from(error).kind !== 'transient') throw error;
        failure ??= error;
      }
    }
    // The engine's next attempt may choose another URL.
    this.chosen = undefined;
    throw failure;
  }

  private async connect(login: Login): Promise<Connection> {
    const connection = this.dialect.connection(login);
    this.connections.add(connection);
    try {
      await this.guarded(connection.open(), addressOf(login));
      await this.guarded(this.startSession(connection, login), addressOf(login));
      return connection;
    } catch (error) {
      this.discard(connection);
      if (login.isTlsOptional && lacksTls(error))
        return this.connect({ ...login, tls: undefined, isTlsOptional: false });
      throw error;
    }
  }

  private async startSession(connection: Connection, login: Login): Promise<void> {
    const { onConnect } = this.setup;
    if (onConnect.length > 0 && (await this.hasPooler(connection)))
      throw poolerRefusal(
        '`session` has a statement other than SET',
        `${this.dialect.title} at ${addressOf(login)}`,
        'Keep only SET statements in `session`',
      );
    for (const statement of onConnect) await connection.query(statement);
  }

  private async hasPooler(connection: Connection): Promise<boolean> {
    const { pooling } = this.options;
    return pooling ? pooling === 'transaction' : ((await connection.isProxied?.()) ?? false);
  }

  /** Adds the timeout to a request, and classifies its error. */
  private async guarded<Result>(request: Promise<Result>, address = this.current): Promise<Result> {
    const { timeout } = this.context;
    try {
      return await withTimeout(timeout, request, () => {
        const message = `${this.dialect.title} at ${address} did not answer within ${formatDuration(timeout)}.`;
        return new SyncError('transient', message, { fix: 'If it is only slow, raise `retry.timeout`.' });
      });
    } catch (error) {
      throw classify(error, this.dialect, address, this.role);
    }
  }
}
