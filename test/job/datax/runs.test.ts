import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { run as runInProcess } from '../../../src/index.js';
import { scenario, testFolder } from '../../support/index.js';
import { sqlDatabase } from '../../support/sql.js';
import { dataxText, fileReader, fileWriter, mongoReader, type Parts, sqlReader, sqlWriter } from './jobs.js';

function jobIn(folder: string, parts: Parts) {
  writeFileSync(join(folder, 'daily.json'), dataxText(parts));
  return join(folder, 'daily.json');
}

/** A server's login, and its JDBC URL. */
function jdbc(kind: string, url: string, database?: string) {
  const { username, password, host, pathname } = new URL(url);
  return [
    { username, password },
    { jdbcUrl: `jdbc:${kind}://${host}${database ? `/${database}` : pathname}` },
  ] as const;
}

test('one added block makes a job incremental, and its conversion goes on from there', async () => {
  const { orders, sql, env, database, folder, cli, run } = await scenario();
  await sql(`CREATE TABLE orders (id Int32, name String) ENGINE = MergeTree ORDER BY id`);
  const at = (day: number) => new Date(Date.UTC(2026, 0, day));
  await orders.insertMany([
    { n: 1, a: { b: 'one' }, at: at(1) },
    { n: 'dirty', at: at(2) },
    { n: -1, at: at(3) },
  ]);
  const file = jobIn(folder, {
    setting: { incremental: { cursor: 'at' }, accept: ['table-duplicates'], odd: 1 },
    reader: mongoReader({
      address: ['${MONGODB_URL}'],
      dbName: '$db',
      column: [{ name: 'n' }, { name: 'a.b' }],
      query: '{n: {$ne: $n}}',
    }),
    writer: sqlWriter('clickhouse', ...jdbc('clickhouse', env.CLICKHOUSE_URL!, '$db')),
  });
  const parameters = ['--params', `-Ddb=${database} -Dn='-1'`];

  const first = await run(file, ...parameters);
  await orders.insertOne({ n: 2, a: { b: 'two' }, at: at(4) });
  await cli(['convert', file, '-o', 'native/other.yaml', ...parameters]);
  const second = await run('native/other.yaml', ...parameters);

  expect(first.json).toMatchObject({ status: 'succeeded', read: 2, written: 1, rejected: 1 });
  expect(first.stdout).toContain('`job.setting.odd` is not a known key');
  expect(second.json).toMatchObject({ job: 'daily', status: 'succeeded', written: 1 });
  expect(await sql('SELECT * FROM orders ORDER BY id')).toEqual([
    { id: 1, name: 'one' },
    { id: 2, name: 'two' },
  ]);
  expect((await cli(['rejects', 'list', file])).stdout).toContain('dirty');
});

test('rows go by position through transformers, append, and keep their times', async () => {
  const [from, to] = [await sqlDatabase('mysql'), await sqlDatabase('postgres')];
  await from.sql(`CREATE TABLE t_0 (id INT PRIMARY KEY, name TEXT, at DATETIME(6)); CREATE TABLE t_1 LIKE t_0;
    INSERT INTO t_0 VALUES (1, 'abcdef', '2026-01-01 08:00:00.000001'), (2, 'dropped', NULL); INSERT INTO t_1 VALUES (1, 'uvwxyz', NULL)`);
  await to.sql('CREATE TABLE orders (a INT, b TEXT, c TIMESTAMPTZ, d TEXT)');
  const [source, target] = [jdbc('mysql', from.url), jdbc('postgresql', to.url)];
  const folder = testFolder();
  const copy = (column: string[], preSql: string[]) =>
    runInProcess(
      jobIn(folder, {
        reader: sqlReader('mysql', { ...source[0], column }, { ...source[1], table: ['t_[0-1]'] }),
        transformer: [
          { name: 'dx_filter', parameter: { columnIndex: 0, paras: ['>', '1'] } },
          { name: 'dx_substr', parameter: { columnIndex: 1, paras: ['1', '3'] } },
        ],
        writer: sqlWriter(
          'postgresql',
          { ...target[0], column: ['*'], preSql },
          { ...target[1], table: ['ORDERS'] },
        ),
      }),
    );
  const columns = ['ID', '`name`', 'at', "'x'"];

  await copy(columns, []);
  const second = await copy(columns, []);
  const narrow = await copy(['*'], ['delete from @table']);

  expect(second).toMatchObject({ status: 'succeeded', read: 3, written: 2, filtered: 1 });
  expect(narrow).toMatchObject({
    errorKind: 'refused',
    error: expect.stringMatching(/3 fields.* 4 columns/),
  });
  expect(await to.sql('SELECT *, count(*) FROM orders GROUP BY a, b, c, d ORDER BY b')).toEqual([
    { a: 1, b: 'bcd', c: '2026-01-01 00:00:00.000001+00', d: 'x', count: '2' },
    { a: 1, b: 'vwx', c: null, d: 'x', count: '2' },
  ]);
});

test("MySQL's TIMESTAMP keeps its instant, and the job's SQL is in the job's zone", async () => {
  const { url, sql } = await sqlDatabase('mysql');
  await sql(`CREATE TABLE orders (id INT PRIMARY KEY, at TIMESTAMP); CREATE TABLE copy LIKE orders;
    INSERT INTO orders VALUES (1, '2026-01-01 15:00:00'), (2, '2026-01-01 17:00:00')`);
  const [login, server] = jdbc('mysql', url);
  const column = ['id', 'at'];
  const file = jobIn(testFolder(), {
    setting: { incremental: { cursor: 'at' } },
    reader: sqlReader('mysql', { ...login, column, where: "at >= '2026-01-02'" }, server),
    writer: sqlWriter('mysql', { ...login, column, writeMode: 'update' }, { ...server, table: ['copy'] }),
  });

  await runInProcess(file);
  await sql(`INSERT INTO orders VALUES (3, '2026-01-01 16:30:00'), (4, '2026-01-01 17:30:00')`);
  await runInProcess(file);

  // The third lies behind the watermark.
  expect(await sql('SELECT * FROM copy ORDER BY id')).toEqual([
    { id: 2, at: '2026-01-01 17:00:00' },
    { id: 4, at: '2026-01-01 17:30:00' },
  ]);
});

test('`truncate` replaces the rows of the day before, whose source had another name', async () => {
  const folder = testFolder();
  for (const day of ['monday', 'tuesday']) {
    writeFileSync(join(folder, `${day}.csv`), `${day}\n`);
    await runInProcess(jobIn(folder, { reader: fileReader({ path: `${day}.csv` }), writer: fileWriter() }));
  }

  const out = join(folder, 'out');
  expect(readdirSync(out).map((name) => readFileSync(join(out, name), 'utf8'))).toEqual(['tuesday\n']);
});

test('`allowPublicKeyRetrieval` lets a MySQL user with a password in despite `useSSL=false`', async () => {
  const { url, sql, database } = await sqlDatabase('mysql');
  const login = { username: database, password: 'a/b#c@d' };
  await sql(`CREATE TABLE orders (id INT, name TEXT); INSERT INTO orders VALUES (1, 'a');
    CREATE USER ${database} IDENTIFIED BY '${login.password}'; GRANT SELECT ON ${database}.* TO ${database}`);
  onTestFinished(async () => void (await sql(`DROP USER ${database}`)));
  const jdbcUrl = `${jdbc('mysql', url)[1].jdbcUrl}?useSSL=false&allowPublicKeyRetrieval=true`;

  const result = await runInProcess(
    jobIn(testFolder(), { reader: sqlReader('mysql', login, { jdbcUrl }), writer: fileWriter() }),
  );

  expect(result).toMatchObject({ error: null, written: 1 });
});
