import { type PluginContext, SyncError } from '../../../src/plugin/index.js';
import { durationText } from '../../../src/plugin/text.js';
import type { TimeOptions } from '../times.js';
import { WallClock } from '../wall-clock.js';
import { within } from '../within.js';
import type { Ask, Connection, Dialect, Login, Role } from './dialect.js';
import { classify, lacksTls } from './errors.js';
import { type LoginOptions, loginsOf } from './login.js';
import type { Row } from './types.js';

/** Runs one request on a borrowed connection. */
export type Send = <Result>(request: (connection: Connection) => Promise<Result>) => Promise<Result>;

const addressOf = ({ host, port }: Login): string => `${host}:${port}`;

/** The connections to one server. Every wait is bounded, and every error classified. */
export class Server {
  private readonly logins: Login[];
  /** What each new connection runs. */
  private readonly opening: string[];
  /** The first that answered. All later connections go there, so that no read falls behind an earlier one. */
  private chosen: Login | undefined;
  private readonly connections = new Set<Connection>();
  private readonly idle: Connection[] = [];

  constructor(
    readonly dialect: Dialect,
    private readonly role: Role,
    options: LoginOptions & TimeOptions,
    private readonly context: PluginContext,
  ) {
    this.logins = loginsOf(dialect, options, context.directory);
    const zone = dialect.atOffset?.(new WallClock(options.timezone).standardOffset) ?? [];
    this.opening = [options.session ?? [], dialect.settings[role], zone].flat();
  }

  /** Names it in state, whichever URL answers. */
  get address(): string {
    return addressOf(this.logins[0]!);
  }

  get database(): string {
    return this.logins[0]!.database;
  }

  /** The address that answered. */
  get current(): string {
    return addressOf(this.chosen ?? this.logins[0]!);
  }

  /** Lends a connection. It is closed if `work` fails, which rolls back its transaction. */
  async using<Result>(work: (send: Send) => Promise<Result>): Promise<Result> {
    const connection = await this.borrow();
    try {
      const result = await work((request) => this.bounded(request(connection)));
      this.idle.push(connection);
      return result;
    } catch (error) {
      this.discard(connection);
      throw error;
    }
  }

  async rows(sql: string): Promise<Row[]> {
    return (await this.using((send) => send((connection) => connection.query(sql)))).rows;
  }

  readonly ask: Ask = async (sql) =>
    (await this.rows(sql)).map((row) => row.map((cell) => cell?.toString() ?? null));

  async number(sql: string): Promise<number> {
    return Number((await this.ask(sql))[0]?.[0]);
  }

  async *stream(sql: string): AsyncGenerator<Row[]> {
    const connection = await this.borrow();
    const chunks = connection.stream(sql)[Symbol.asyncIterator]();
    let isDone = false;
    try {
      while (!isDone) {
        const next = await this.bounded(chunks.next());
        if (next.done) isDone = true;
        else yield next.value;
      }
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
    // The engine's next attempt may choose anew.
    this.chosen = undefined;
    throw failure;
  }

  private async connect(login: Login): Promise<Connection> {
    const connection = this.dialect.connection(login);
    this.connections.add(connection);
    try {
      await this.bounded(connection.open(), addressOf(login));
      for (const statement of this.opening) await this.bounded(connection.query(statement), addressOf(login));
      return connection;
    } catch (error) {
      this.discard(connection);
      if (login.isTlsOptional && lacksTls(error))
        return this.connect({ ...login, tls: undefined, isTlsOptional: false });
      throw error;
    }
  }

  private async bounded<Result>(request: Promise<Result>, address = this.current): Promise<Result> {
    const { timeout } = this.context;
    try {
      return await within(timeout, request, () => {
        const message = `${this.dialect.title} at ${address} did not answer within ${durationText(timeout)}.`;
        return new SyncError('transient', message, { fix: 'If it is only slow, raise `retry.timeout`.' });
      });
    } catch (error) {
      throw classify(error, this.dialect, address, this.role);
    }
  }
}
