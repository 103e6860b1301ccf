import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { pooling } from '../../../../plugins/sql/postgres/pooling.js';
import {
  NO_PGBOUNCER,
  type PgBouncerOptions,
  pgbouncerPath,
  startPgBouncer,
} from '../../../../scripts/servers/pgbouncer.js';
import { forThisTest, scenario } from '../../../support/index.js';
import { sqlDatabase } from '../../../support/sql.js';

/** All that a client can leave behind in a session. PgBouncer itself sets the name of each client's application. */
const SESSION_STATE = `
  SELECT pg_backend_pid()::text AS item
  UNION ALL SELECT current_user
  UNION ALL SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name'
  UNION ALL SELECT 'app.tenant=' || COALESCE(current_setting('app.tenant', true), '')
  UNION ALL SELECT 'prepared ' || name FROM pg_prepared_statements
  UNION ALL SELECT 'lock ' || objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
  UNION ALL SELECT 'temporary ' || relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()`;

/** The tables `source` and `target`, and a PgBouncer whose clients all share one session unless `options` differ. */
async function pooled(options?: PgBouncerOptions) {
  const [s, db] = [await scenario(), await sqlDatabase('postgres')];
  await db.sql(`CREATE TABLE source (id int PRIMARY KEY, day date, ratio float8, bytes bytea);
    INSERT INTO source VALUES (1, '2024-03-02', 0.1::float8 + 0.2, '\\x00ff');
    CREATE TABLE target (LIKE source INCLUDING ALL, tenant text DEFAULT current_setting('app.tenant', true));
    CREATE SCHEMA audit; CREATE TABLE audit.log (note text);
    ALTER DATABASE ${db.database} SET extra_float_digits = 0;
    ALTER DATABASE ${db.database} SET bytea_output = 'escape';
    ALTER DATABASE ${db.database} SET synchronous_commit = off`);
  const { url } = forThisTest(await startPgBouncer(db.url, options));

  /** Runs a statement as the user's application would. */
  async function application(sql: string) {
    const client = new pg.Client(url);
    await client.connect();
    onTestFinished(() => client.end());
    return (await client.query(sql)).rows;
  }
  function sync(command: string, { reader = {}, writer = {} } = {}) {
    const job = {
      reader: { use: 'postgres', url, table: 'source', ...reader },
      writer: { use: 'postgres', url, table: 'target', ...writer },
    };
    writeFileSync(join(s.folder, 'job.json'), JSON.stringify(job));
    return s.cli([command, 'job.json', '--json']);
  }
  return { s, db, url, application, sync };
}

const SUCCEEDED = { status: 0, json: { error: null } };

describe('behind PgBouncer', () => {
  const isSkipped = !pgbouncerPath && !process.env.CI;
  if (isSkipped) process.stderr.write(`Skipping the PgBouncer tests. ${NO_PGBOUNCER}\n`);
  beforeEach(({ skip }) => skip(isSkipped, NO_PGBOUNCER));

  test('a job copies exact values, and leaves the shared session as it was', async () => {
    const { db, application, sync } = await pooled();
    const before = await application(SESSION_STATE);

    expect((await sync('check')).status).toBe(0);
    await application('INSERT INTO audit.log VALUES (1)');
    expect(await sync('run')).toMatchObject(SUCCEEDED);

    expect(await application(SESSION_STATE)).toEqual(before);
    expect(await db.sql('SELECT id, day, ratio, bytes FROM target')).toEqual(await db.sql('TABLE source'));
  });

  test("the job's own settings apply to its SQL, and to no other client", async () => {
    const { db, application, sync } = await pooled();
    const before = await application(SESSION_STATE);
    const reader = {
      session: ["SELECT set_config('app.tenant', 'a', false)", 'SET SESSION work_mem = 12345'],
      where: "current_setting('app.tenant') = 'a'",
    };
    const writer = {
      session: "SET app.tenant = 'b'",
      preSql: [
        'VACUUM ANALYZE {table}',
        'SET search_path = audit, public',
        "BEGIN; INSERT INTO log VALUES ('before'); COMMIT",
      ],
      postSql: "INSERT INTO log VALUES ('after ' || current_setting('app.tenant'))",
    };

    expect(await sync('run', { reader, writer })).toMatchObject(SUCCEEDED);

    expect(await application(SESSION_STATE)).toEqual(before);
    expect(await db.sql('SELECT id, tenant FROM target')).toEqual([{ id: 1, tenant: 'b' }]);
    expect(await db.sql('TABLE audit.log')).toEqual([{ note: 'before' }, { note: 'after b' }]);
  });

  test("a DataX job's time zone does not stay in the session", async () => {
    const { s, url, application } = await pooled();
    const before = await application(SESSION_STATE);
    const { host, pathname, username } = new URL(url);
    const connection = [{ jdbcUrl: [`jdbc:postgresql://${host}${pathname}`], table: ['source'] }];
    const parameter = { username, column: ['id'], session: ['set statement_timeout = 54321'], connection };
    const content = [{ reader: { name: 'postgresqlreader', parameter }, writer: { name: 'streamwriter' } }];
    writeFileSync(join(s.folder, 'datax.json'), JSON.stringify({ job: { content } }));

    expect((await s.cli(['run', 'datax.json'])).status).toBe(0);
    expect(await application(SESSION_STATE)).toEqual(before);
  });

  test('SQL that needs a session of its own is refused before anything is written', async () => {
    const { db, application, sync } = await pooled();
    const before = await application(SESSION_STATE);
    const jobs = [
      { reader: { session: 'CREATE TEMP VIEW recent AS TABLE source' } },
      { writer: { postSql: 'CREATE TEMP TABLE kept (id int)' } },
      { writer: { postSql: ['BEGIN', 'DELETE FROM audit.log', 'COMMIT'] } },
      { writer: { session: 'SET search_path = public, audit', postSql: 'VACUUM log' } },
    ];
    for (const job of jobs)
      expect(await sync('run', job)).toMatchObject({
        status: 2,
        json: { error: expect.stringContaining('`pooling: session`') },
      });

    expect(await db.sql('TABLE target')).toEqual([]);
    expect(await application(SESSION_STATE)).toEqual(before);
  });

  test('such SQL runs in session mode, and on a direct connection', async () => {
    const { db, sync } = await pooled({ mode: 'session', size: 10 });
    for (const connection of [{ pooling: 'session' }, { url: db.url }]) {
      const reader = {
        ...connection,
        session: 'CREATE TEMP TABLE one AS SELECT 1',
        where: 'id IN (TABLE one)',
      };
      const writer = {
        ...connection,
        preSql: ['TRUNCATE {table}', "CREATE TEMP TABLE kept AS SELECT 'kept'"],
        postSql: 'INSERT INTO audit.log TABLE kept',
      };
      expect(await sync('run', { reader, writer })).toMatchObject({ status: 0, json: { written: 1 } });
    }
    expect(await db.sql('TABLE audit.log')).toEqual([{ note: 'kept' }, { note: 'kept' }]);
  });
});

test("a MySQL reader's transactions are read-only, and its session is not", async () => {
  const [s, db] = [await scenario(), await sqlDatabase('mysql')];
  await db.sql(`CREATE TABLE log (n INT);
    CREATE FUNCTION writes() RETURNS INT DETERMINISTIC BEGIN INSERT INTO log VALUES (1); RETURN 1; END`);
  const read = (query: string) => {
    const job = { reader: { use: 'mysql', url: db.url, query }, writer: { use: 'stdout' } };
    writeFileSync(join(s.folder, 'job.json'), JSON.stringify(job));
    return s.cli(['run', 'job.json']);
  };

  expect((await read("SELECT CONCAT('read only: ', @@session.transaction_read_only) AS a")).stdout).toContain(
    'read only: 0',
  );
  expect((await read('SELECT writes() AS n')).stderr).toContain('READ ONLY');
});

describe('a statement behind a pooler', () => {
  test.each([
    ["set /* zone */ time zone 'UTC'", "SET LOCAL time zone 'UTC'"],
    ['SET SESSION a = 1; RESET b', 'SET LOCAL a = 1; SET LOCAL b TO DEFAULT'],
    ['SET SESSION AUTHORIZATION bob', 'SET LOCAL SESSION AUTHORIZATION bob'],
    ['SET SESSION CHARACTERISTICS AS TRANSACTION DEFERRABLE', 'SET TRANSACTION DEFERRABLE'],
    [
      "SET default_transaction_isolation = 'serializable'",
      "SET LOCAL transaction_isolation = 'serializable'",
    ],
    ["SELECT set_config('a.b', 'false', false)", "SELECT set_config('a.b', 'false', true)"],
    ['SET LOCAL a = 1', 'SET LOCAL a = 1'],
    ["UPDATE t SET a = '; SET b = 1'", "UPDATE t SET a = '; SET b = 1'"],
  ])('%s runs as %s', (given, sql) => expect(pooling.analyzeStatement(given).sql).toBe(sql));

  test.each([
    ['CREATE TEMP TABLE t (a int) ON COMMIT DROP; INSERT INTO temp SELECT 1', 'transaction'],
    ['REFRESH MATERIALIZED VIEW CONCURRENTLY v', 'transaction'],
    ['BEGIN; DELETE FROM t; COMMIT', 'transaction'],
    ['create unique index concurrently on t (a)', 'autocommit'],
    ['BEGIN; DELETE FROM t; COMMIT; DELETE FROM u', 'session'],
    ['SELECT 1 INTO TEMP t', 'session'],
    ['SELECT pg_advisory_lock(1)', 'session'],
    ["SELECT set_config('a.b', now()::text, false)", 'session'],
    ['PREPARE p AS SELECT 1', 'session'],
  ])('%s needs: %s', (sql, needs) => expect(pooling.analyzeStatement(sql).needs).toBe(needs));
});
