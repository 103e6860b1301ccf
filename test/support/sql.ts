import { randomBytes } from 'node:crypto';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { inject, onTestFinished, TestRunner } from 'vitest';
import type { SqlKind } from '../../scripts/servers/services.js';
import type { SqlOffer } from './sql-servers.js';

export { SQL_KINDS, type SqlKind } from '../../scripts/servers/services.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
type Rows = Record<string, any>[];

async function connectMysql(uri: string) {
  const client = await createConnection({
    uri,
    charset: 'utf8mb4',
    multipleStatements: true,
    dateStrings: true,
    jsonStrings: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
  });
  // So that one statement, with its names in double quotes, serves both servers.
  await client.query(`SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')`);
  return { sql: async (text: string) => (await client.query(text))[0] as Rows, end: () => client.end() };
}

async function connectPostgres(connectionString: string) {
  const { BOOL, BYTEA, INT2, INT4, FLOAT4, FLOAT8 } = pg.types.builtins;
  const parsed = [BOOL, BYTEA, INT2, INT4, FLOAT4, FLOAT8];
  const getTypeParser = (id: number) => (parsed.includes(id) ? pg.types.getTypeParser(id) : String);
  const client = new pg.Client({ connectionString, types: { getTypeParser } });
  await client.connect();
  await client.query('SET TIME ZONE 0');
  return {
    sql: async (text: string): Promise<Rows> => (await client.query(text)).rows,
    end: () => client.end(),
  };
}

/** Gives the current test a database that is gone when it ends. Skips the test if there is no server, except in CI. */
export async function sqlDatabase(kind: SqlKind) {
  const offer = (await (await fetch(`${inject('sqlOffersUrl')}/${kind}`)).json()) as SqlOffer;
  if (offer.skips) TestRunner.getCurrentTest()!.context.skip(offer.problem);
  if (offer.url === undefined) throw new Error(offer.problem);

  const connect = kind === 'mysql' ? connectMysql : connectPostgres;
  const database = `tidemark_test_${randomBytes(6).toString('hex')}`;
  const admin = await connect(offer.url);
  await admin.sql(`CREATE DATABASE ${database}`);
  const url = Object.assign(new URL(offer.url), { pathname: `/${database}` }).href;
  const own = await connect(url);
  onTestFinished(async () => {
    await own.end();
    await admin.sql(`DROP DATABASE ${database}${kind === 'postgres' ? ' WITH (FORCE)' : ''}`);
    await admin.end();
  });
  return {
    kind,
    database,
    /** Names the database too, so `{ use: kind, url }` is a reader or a writer. */
    url,
    /** Runs statements, in UTC. The rows of a single one have 64-bit integers, decimals, times and JSON as text. */
    sql: own.sql,
  };
}

export type SqlDatabase = Awaited<ReturnType<typeof sqlDatabase>>;
