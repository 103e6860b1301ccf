import { describe, expect, onTestFinished, test } from 'vitest';
import { dateCursor } from '../../../../src/plugin/cursor.js';
import { Batch, type CursorType, type ReadContext, type Reader } from '../../../../src/plugin/index.js';
import { timeScale } from '../../../../src/state/cursor/time-scale.js';
import { forThisTest } from '../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { range } from '../../../support/steps.js';
import { startTcpProxy } from '../../../support/tcp-proxy.js';
import { collect, PLUGINS, readAll, readerOf, readSlice, rowsOf } from '../direct.js';

const numbers = (batches: Batch[]) => rowsOf(batches).map(({ n }) => Number(n));
const sorted = (list: number[]) => list.toSorted((a, b) => a - b);

function surveyOf(reader: Reader, field: string) {
  const ceiling = (type: CursorType, time: number, format?: string) =>
    timeScale(type, { field, format })?.ceiling(time);
  return reader.survey!('t', { field, ceiling });
}

describe.each(SQL_KINDS)('%s', (kind) => {
  const [zoneless, bytes] = kind === 'mysql' ? ['DATETIME', 'VARBINARY(9)'] : ['timestamp', 'bytea'];

  test('a query of the current time lets rows expire', async () => {
    const query = 'SELECT 1 AS n FROM (SELECT 1) AS one WHERE CURRENT_DATE IS NOT NULL';
    const { expiry } = await readerOf(await sqlDatabase(kind), { query }).describe('query');
    expect(expiry).toEqual({ cause: '`query` uses the current time', isCertain: true });
  });

  test('slices cover every row once, and each position resumes where it was', async () => {
    const db = await sqlDatabase(kind);
    // In these collations, the order of the words is not that of their bytes.
    const collation = kind === 'mysql' ? 'utf8mb4_0900_ai_ci' : '"und-x-icu"';
    const words = ['a', 'B', 'é', 'Z', "o''k", '汉', '_', '😀'];
    const rows = range(48).map((n) => {
      const big = 2n ** 62n + BigInt(n);
      return `('${words[n % 8]}', ${n >> 3}, ${n}, ${n % 3 === 0 ? 'NULL' : n % 5}, ${big}, ${n / 10}, '${n}')`;
    });
    await db.sql(`CREATE TABLE t (word VARCHAR(9) COLLATE ${collation}, part INT, n INT, sparse INT, big BIGINT NOT NULL UNIQUE,
      f FLOAT4, b ${bytes}, PRIMARY KEY (word, part)); INSERT INTO t VALUES ${rows.join()}`);

    const cases: [options: object, repeats: boolean][] = [
      [{ table: 't', columns: ['n'] }, false],
      [{ table: 't', splitBy: 'sparse', where: 'n >= 0 OR n < 0; -- all' }, false],
      [{ table: 't', key: 'big' }, false],
      [{ table: 't', key: ['sparse', 'f'] }, true],
      [{ table: 't', columns: ['n', { name: 'one', sql: 1 }], key: ['one', 'b'] }, true],
      [{ query: 'SELECT * FROM t;', name: 't', key: 'n', splitBy: 'word' }, true],
    ];
    for (const [options, repeats] of cases) {
      const reader = readerOf(db, { ...options, batchSize: 3 });
      const slices = await reader.split('t', { channels: 2 });
      expect(slices.length, JSON.stringify(options)).toBeGreaterThan(1);
      const all = [];
      for (const { range } of JSON.parse(JSON.stringify(slices))) {
        const batches = await readSlice(reader, 't', { range });
        all.push(...numbers(batches));
        const { marks } = batches[0]!;
        const rest = numbers(await readSlice(reader, 't', { range, position: marks.position }));
        expect([marks.repeats, rest]).toEqual([
          repeats,
          numbers(batches).slice(batches[0]!.length - Number(repeats)),
        ]);
      }
      expect(sorted(all), JSON.stringify(options)).toEqual(range(48));
    }

    const reader = readerOf(db, { table: 't', columns: ['n'], where: 'n <> 2' });
    expect((await reader.describe('t')).schema).toEqual([{ name: 'n', type: 'int32' }]);
    const keys = Batch.from([
      { word: "o'k", part: 1 },
      { word: 'é', part: 0 },
      { word: 'a', part: 'none' },
    ]);
    expect(numbers(await collect(reader.lookup!('t', keys, {})))).toEqual([12]);
    expect((await reader.sample!('t')).length).toBe(47);
  });

  test('a query gets a schema with distinct names, and says that it cannot resume', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE t (id INT, id_2 DECIMAL(5, 1)); INSERT INTO t VALUES (1, 2), (1, 3)`);
    const long = `CONCAT(${range(30).map(() => `';'`)}) ${kind === 'mysql' ? '' : `|| ''`}`;
    const query = `SELECT id, id + 1 AS id, id_2, ${long} FROM t WHERE id_2 < 3 ; /* the end */`;
    const reader = readerOf(db, { query });
    expect(await reader.streams()).toEqual(['query']);
    const { schema, key, resumeHazard } = await reader.describe('query');
    expect(schema!.map(({ name }) => name)).toEqual(['id', 'id_3', 'id_2', 'column_4']);
    expect([key, resumeHazard]).toEqual([[], expect.stringContaining('no key')]);
    const [batch] = await readAll(reader, 'query');
    expect([batch!.marks, Object.values(batch!.row(0)).map(String)]).toEqual([
      {},
      ['1', '2', '2.0', ';'.repeat(30)],
    ]);

    await expect(readAll(readerOf(db, { table: 't', key: 'id' }), 't')).rejects.toThrow('Two rows of');
  });

  test('a survey gives the bound, and counts the rows that no window sees', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE t (n INT PRIMARY KEY, micro ${zoneless}(6), milli ${zoneless}(3), day DATE, word VARCHAR(9));
      CREATE INDEX by_micro ON t (micro, n);
      INSERT INTO t VALUES (1, '2024-01-01 08:00:00.000001', '2024-11-03 01:05:00', '2024-01-01', 'a'),
        (2, '2024-01-01 08:00:00.000002', '2024-03-10 02:30:00', '2024-01-02', 'B'),
        (3, '2099-01-01', '2024-11-02 12:00:00', '2099-01-01', 'C'), (4, NULL, NULL, NULL, 'D')`);
    const reader = readerOf(db, { table: 't', timezone: 'Asia/Shanghai', where: 'n <> 2' });
    const surveys = [];
    for (const field of ['micro', 'day', 'word', 'n']) {
      const { bound, findings } = await surveyOf(reader, field);
      surveys.push([bound, findings.map(({ rule }) => rule)]);
    }
    expect(surveys).toEqual([
      ['2024-01-01T00:00:00.000002Z', ['cursor-missing', 'cursor-future']],
      ['2024-01-02', ['cursor-index', 'cursor-missing', 'cursor-future']],
      ['a', ['cursor-index']],
      [{ $numberInt: '4' }, []],
    ]);
    const open = { field: 'micro', from: '2024-01-01T00:00:00.000002Z' };
    expect(numbers(await readAll(reader, 't', open))).toEqual([3]);
    expect(
      numbers(
        await readAll(reader, 't', {
          field: 'n',
          from: { $numberDouble: '1.5' },
          before: { $numberDouble: '3.5' },
        }),
      ),
    ).toEqual([3]);

    const planned = readerOf(db, {
      table: 't',
      session: kind === 'mysql' ? 'SET max_seeks_for_key = 1' : 'SET enable_seqscan = off',
    });
    const [slice] = await planned.split('t', {
      channels: 4,
      window: { ...open, from: '2098-01-01T00:00:00.000000Z' },
    });
    expect((await planned.explain!('t', slice!)).index).toBe('by_micro');

    // New York skips 02:30 in March, and has 01:05 a second time after 01:57 in November.
    const newYork = readerOf(db, { table: 't', timezone: 'America/New_York' });
    const from = dateCursor(Date.parse('2024-11-03T01:57:00-04:00'));
    expect(numbers(await readAll(newYork, 't', { field: 'milli', from }))).toEqual([1]);
    const [batch] = await readAll(newYork, 't');
    expect(numbers([batch!])).toEqual([1, 3, 4]);
    expect(batch!.marks.unreadable).toMatchObject([
      { field: 'milli', reason: expect.stringContaining('skips') },
    ]);
  });

  test('a large result waits for its reader, and a broken one is an outage', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE t (n INT); INSERT INTO t VALUES ${range(100).map((n) => `(${n})`)}`);
    const proxy = forThisTest(await startTcpProxy(new URL(db.url).host));
    const url = Object.assign(new URL(db.url), { host: proxy.host }).href;
    // A hundred gigabytes, of which only the first batches may be fetched.
    const query = `SELECT REPEAT('x', 100000 + a.n) AS text FROM t a, t b, t c`;
    const reader = readerOf({ kind, url }, { query });
    const [slice] = await reader.split('query', { channels: 2 });
    const batches = reader.read('query', { range: slice!.range }, {} as ReadContext)[Symbol.asyncIterator]();
    expect((await batches.next()).value.bytes.length).toBeLessThan(9e6);
    proxy.down();
    await expect(collect({ [Symbol.asyncIterator]: () => batches })).rejects.toMatchObject({
      kind: 'transient',
    });

    expect(await readerOf(db, { url: [url, db.url], tables: ['*'] }).streams()).toEqual(['t']);
    const slow = readerOf(
      db,
      { table: 't', session: `SELECT ${kind === 'mysql' ? 'SLEEP' : 'pg_sleep'}(2)` },
      100,
    );
    await expect(slow.streams()).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('100ms'),
    });
  });

  test('a user with a password and few rights reads what those allow', async () => {
    const db = await sqlDatabase(kind);
    const [username, password] = [db.database, 'p@ss/w#rd'];
    await db.sql(`CREATE TABLE t (n INT PRIMARY KEY, secret INT); INSERT INTO t VALUES (1, 2);
      CREATE USER ${username} ${kind === 'mysql' ? 'IDENTIFIED BY' : 'PASSWORD'} '${password}'; GRANT SELECT (n) ON t TO ${username}`);
    onTestFinished(async () => void (await db.sql(`DROP TABLE t; DROP USER ${username}`)));
    const login = { table: 't', username, password, columns: ['n'] };
    await expect(readerOf(db, { ...login, password: 'wrong' }).streams()).rejects.toThrow(
      'refused the login',
    );
    expect(numbers(await readAll(readerOf(db, login), 't'))).toEqual([1]);
    // The server has no certificate, or one that it signed itself.
    await expect(readerOf(db, { ...login, url: `${db.url}?sslmode=verify-full` }).streams()).rejects.toThrow(
      'TLS to',
    );
  });

  test('a wrong job is refused with its cause', async () => {
    const db = await sqlDatabase(kind);
    await db.sql('CREATE TABLE orders (id INT PRIMARY KEY, doc JSON)');
    const cases: [options: object, message: string, fix?: string][] = [
      [{ table: 'order' }, 'no table named order', 'Did you mean orders?'],
      [{ table: 'orders', columns: ['idd'] }, 'no column named idd', 'Did you mean id?'],
      [{ table: 'orders', where: 'nope = 1' }, 'nope'],
      [{ table: 'orders', splitBy: 'doc' }, 'cannot be split by doc'],
      [{ query: 'DELETE FROM orders' }, 'answered'],
      [{ table: 'orders', database: 'tidemark_test_none' }, 'tidemark_test_none'],
      [{ table: 'orders', username: 'tidemark_nobody', password: 'wrong' }, 'refused the login'],
    ];
    for (const [options, message, fix = ''] of cases) {
      await expect(
        readerOf(db, options).describe((options as { table: string }).table),
      ).rejects.toMatchObject({
        kind: 'refused',
        message: expect.stringContaining(message),
        fix: expect.stringContaining(fix),
      });
    }
    await expect(surveyOf(readerOf(db, { query: 'SELECT * FROM orders' }), 'doc')).rejects.toThrow(
      'cannot be a cursor',
    );

    const problems = (options: object) =>
      PLUGINS[kind].reader.options
        .safeParse({ url: db.url, table: 't', ...options })
        .error?.issues.map(({ path }) => path[0]);
    const wrong = {
      url: `${db.url}?useSSL=false`,
      where: 'true; DROP TABLE t',
      query: 'SELECT 1',
      name: 'x',
    };
    for (const [key, value] of Object.entries(wrong)) expect(problems({ [key]: value })).toEqual([key]);
  });
});
