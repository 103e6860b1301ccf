// All that differs between SQL servers.
import type { ConnectionOptions } from 'node:tls';
import type { Field } from '../../src/plugin/index.js';
import type { WallClock } from '../common/time/wall-clock.js';
import type { Language, Mode } from './options.js';
import type { Blame } from './client/blame.js';
import type { Cell, Nested, Row, SqlType } from './types.js';

export type Role = 'reader' | 'writer';

export interface Login {
  host: string;
  port: number;
  username: string;
  password: string;
  database: string;
  tls: ConnectionOptions | undefined;
  /** Set if a server that offers no TLS will do. */
  isTlsOptional: boolean;
}

export interface Outcome {
  rows: Row[];
  /** Not 0 if a row was added or changed. Where rows can only be added, their number. */
  affected: number;
}

/** It throws the driver's own errors, and waits for ever: `Server` sees to both. */
export interface Connection {
  readonly isOpen: boolean;
  open(): Promise<void>;
  query(sql: string): Promise<Outcome>;
  /** As `query`, but a value that the server altered with a mere warning is an error. */
  store(sql: string): Promise<Outcome>;
  /** A few rows at a time, and no faster than they are taken. Call it inside a transaction. */
  stream(sql: string): AsyncIterable<Row[]>;
  /** The names of a query's columns, which need not be distinct. */
  names(sql: string): Promise<string[]>;
  /** The types of the columns of a query that gives no rows. */
  types(sql: string): Promise<SqlType[]>;
  /** Whether a pooler or another proxy answers for the server. Dialects with `pooling` have it. */
  isProxied?(): Promise<boolean>;
  /** Never fails. What is under way is given up. */
  close(): void;
}

export interface TableName {
  /** Absent for wherever the server looks first. */
  schema?: string;
  name: string;
}

export interface CatalogColumn {
  name: string;
  isNullable: boolean;
  /** What the server stores when given no value. A `generated` column can be given none. */
  fill?: 'constant' | 'computed' | 'generated';
  /** What asks for that, if DEFAULT does not. */
  filler?: string;
  /** Those of an enum, where the server would take others for their position. */
  values?: string[];
  /** Whether texts that differ in case or accent can compare as equal. */
  foldsText?: boolean;
}

export interface Index {
  columns: string[];
  isUnique: boolean;
}

export interface CatalogTable {
  schema: string;
  /** See `Endpoint.instance`. */
  instance: string | null;
  /** Differs between two tables, but may change within one. */
  stamp: string;
  comment: string;
  estimate: number;
  hasTransactions: boolean;
  columns: CatalogColumn[];
  /** Those that order all rows by plain columns, the primary key first. */
  indexes: Index[];
}

export type Ask = (sql: string) => Promise<(string | null)[][]>;

export interface Insert {
  table: string;
  mode: Mode;
  /** These three hold quoted names. `match` is a unique index, and `update` what a match overwrites. */
  columns: string[];
  match: string[];
  update: string[];
  /** Whether a row that meets another in any unique index but `match` must be refused. */
  isStrict: boolean;
  /** The text columns of `match` in which a row that is equal only by the collation should be refused. */
  exact: string[];
}

/**
 * - `row`: a value or a constraint, so that other rows may succeed.
 * - `outage`: trying again may help.
 * - `login`, `job`: the credentials are wrong, or a name, a right or a statement.
 * - `readOnly`: a write that the session or the server does not take.
 */
export type Fault = 'row' | 'outage' | 'readOnly' | 'login' | 'job' | 'other';

/** A text of one or more statements, as it runs behind a pooler. */
export interface PooledStatement {
  /** The text, in which each setting lasts only to the end of the transaction. */
  sql: string;
  /** Those settings alone, for later transactions to repeat. */
  settings: string[];
  isOnlySettings: boolean;
  /** Whether its settings change which table a name means, or whose rights apply. */
  changesNamesOrRights: boolean;
  /** `autocommit` cannot run inside a transaction, and `session` leaves something behind after one. */
  needs: 'transaction' | 'autocommit' | 'session';
}

/** For a server whose poolers pass a session from client to client with all that was set in it. */
export interface Pooling {
  statementOf(sql: string): PooledStatement;
  /** Like `Dialect.lock`, for a lock that lasts to the end of the transaction. */
  lock(name: string): string;
}

export interface Dialect extends Language {
  title: string;
  connection(login: Login): Connection;
  /** Run after the user's `session`, since exact values depend on them. */
  settings: Record<Role, string[]>;
  /** With it, `settings` and the user's `session` are made for each transaction, and not for the session. */
  pooling?: Pooling;
  /** Undefined for an error that is not the server's. */
  faultOf(error: unknown): Fault | undefined;
  /** The column that a `row` fault names, and the server's words. */
  blame(error: unknown): Blame;

  tableName(text: string): TableName;
  /** As `tableName` takes them. */
  tables(ask: Ask): Promise<string[]>;
  table(ask: Ask, name: TableName): Promise<CatalogTable | undefined>;

  quote(name: string): string;
  literal(value: Nested<Cell>, type?: SqlType): string;
  /** Undefined for an array that its items do not tell in full. */
  parseArray?(text: string, item: SqlType): Nested<Cell>[] | undefined;
  isName(name: string): boolean;
  nullsFirst: boolean;
  textTakesNul: boolean;
  /** Whether `insert` heeds `exact`, so that a stored key stands for its own spelling alone. */
  hasExactKeys: boolean;
  /** Follows an instant that is written in UTC. */
  utcSuffix: string;
  /** For a server whose instants name no offset: the statement that puts them, and the user's SQL, at this one. */
  atOffset?(seconds: number): string;
  /** The text as it sorts by its UTF-8 bytes. */
  bytewise(sql: string): string;

  /** Expressions: the time in epoch seconds, and the bytes that a statement may have. */
  clock: string;
  statementLimit: string;
  /** An expression that is 1 if it took a lock of that name, which lasts until `unlock` or the connection's end. */
  lock(name: string): string;
  unlock: string;
  /** What asks for a query's plan, and what finds the index in that. */
  explain: { prefix: string; index: RegExp };

  /** What starts a transaction. A reader's is read-only. */
  begin: Record<Role, string>;
  /** What a transaction runs before it writes a batch. */
  beforeWrites?: string;
  /** What stands before and after the rows. */
  insert(insert: Insert): [head: string, tail: string];
  /** The column that holds a field exactly. `keySize` is the number of key columns, if it is one of them. */
  columnFor(field: Field, keySize: number | undefined): { sql: string; type: SqlType };
  createTable(table: string, body: string, comment: string): string;
  commentOnTable(table: string, comment: string): string;
}

/** Doubles each quote and backslash. Most text has none, and looking is much cheaper than replacing. */
export function escapeText(text: string): string {
  return text.includes("'") || text.includes('\\') ? text.replace(/['\\]/g, '$&$&') : text;
}

export function qualified(dialect: Dialect, { schema, name }: TableName): string {
  return [schema ?? [], name]
    .flat()
    .map((part) => dialect.quote(part))
    .join('.');
}

/** The offset at which a server takes instants. */
export function sessionOffset(dialect: Dialect, clock: WallClock): number {
  return dialect.atOffset ? clock.standardOffset : 0;
}

/** From one row for each column of each index, in order: its name, whether it is unique (1), and the column. */
export function indexesFrom(rows: (string | null)[][]): Index[] {
  return [...new Set(rows.map(([name]) => name))].flatMap((name) => {
    const parts = rows.filter((row) => row[0] === name);
    const plain = parts.findIndex((row) => row[2] === null);
    const columns = parts.slice(0, plain < 0 ? undefined : plain).map((row) => row[2]!);
    return columns.length > 0 ? { columns, isUnique: plain < 0 && parts[0]![1] === '1' } : [];
  });
}
