import { Binary, Decimal128, Double, ObjectId } from 'bson';
import { describe, expect, test } from 'vitest';
import { type CursorValue, dateCursor } from '../../../../src/plugin/cursor.js';
import type { Field } from '../../../../src/plugin/index.js';
import { SQL_KINDS, type SqlDatabase, sqlDatabase } from '../../../support/sql.js';
import { range } from '../../../support/steps.js';
import { destinationOf } from '../direct.js';

const table = async (db: SqlDatabase, columns = '*', name = 'target') =>
  (await db.sql(`SELECT ${columns} FROM ${name} ORDER BY 1`)).map(Object.values);
const schemaOf = (...names: string[]): Field[] => names.map((name) => ({ name, type: 'int32' }));
const NONE = Symbol('rejected');

describe.each(SQL_KINDS)('%s', (kind) => {
  const isMysql = kind === 'mysql';

  test('a value is stored exactly, or under onLoss and counted, or its row is rejected', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE target (id INT PRIMARY KEY, i SMALLINT, l BIGINT, d DECIMAL(5, 2), f FLOAT4, g FLOAT8,
      b ${isMysql ? 'BIT(1)' : 'bool'}, s VARCHAR(5), day DATE, t TIME(0), w ${isMysql ? 'DATETIME' : 'timestamp'}(0))`);
    const [yes, no] = isMysql ? [Buffer.of(1), Buffer.of(0)] : [true, false];
    // A column, a value, what is stored, and what is stored under `onLoss` if that differs.
    const cases: [string, unknown, unknown, unknown?][] = [
      ['i', '1.2e3', 1200],
      ['i', true, 1],
      ['i', '', null],
      ['i', -2.5, NONE, -3],
      ['i', 40_000, NONE, 32767],
      ['i', ' 1', NONE, null],
      ['i', '1e999999999', NONE, null],
      ['l', new Date(1234), '1234'],
      ['l', '9007199254740993', '9007199254740993'],
      ['d', 19.99, '19.99'],
      ['d', Decimal128.fromString('1.005'), NONE, '1.01'],
      ['d', '-1000', NONE, '-999.99'],
      ['f', '0.1', 0.1],
      ['f', 0.1000000001, NONE, 0.1],
      ['g', 2n ** 53n + 1n, NONE, 2 ** 53],
      ['g', '1e400', NONE, Number.MAX_VALUE],
      ['b', 'TRUE', yes],
      ['b', new Double(0), no],
      ['b', 2, NONE, yes],
      ['b', 'maybe', NONE, null],
      ['s', 12.5, '12.5'],
      ['s', [1], '[1]'],
      ['s', '', ''],
      ['s', new Binary(Buffer.from('é')), 'é'],
      ['s', new Binary(Buffer.of(255)), NONE, null],
      ['s', '😀😀😀😀😀 ', NONE, '😀😀😀😀😀'],
      ['day', '20240229', '2024-02-29'],
      ['day', new Date('2023-12-31T16:00Z'), '2024-01-01'],
      ['day', '2024-01-01 10:00', NONE, '2024-01-01'],
      ['day', '2023-02-29', NONE, null],
      ['t', '9:05', '09:05:00'],
      ['t', '23:59:59.9', NONE, '23:59:59'],
      ['w', '2024-01-02T03:04:05Z', '2024-01-02 11:04:05'],
      ['w', '2024-01-02 03:04:05', '2024-01-02 03:04:05'],
      ['w', 0, '1970-01-01 08:00:00'],
      ['w', new Date(999), NONE, '1970-01-01 08:00:00'],
      ['w', 'now', NONE, null],
      ['w', new Date(9e14), NONE, null],
    ];
    const rows = cases.map(([column, value], id) => ({ id, [column]: value }));
    const options = { timezone: 'Asia/Shanghai', formats: { more: ['yyyyMMdd'] }, emptyAsNull: true };
    const stored = async () => {
      const all = await db.sql('SELECT * FROM target');
      return cases.map(([column, value], at) => [
        column,
        value,
        (all.find(({ id }) => id === at) ?? { [column]: NONE })[column],
      ]);
    };
    const lossy = cases.filter((each) => each[2] === NONE);

    const strict = await (await destinationOf(db, options)).write(rows);
    expect(await stored()).toEqual(cases.map((each) => each.slice(0, 3)));
    expect(strict.rejections!.map(({ field }) => field)).toEqual(lossy.map(([column]) => column));
    expect(strict.converted).toEqual({ 'i: empty text made null': 1 });

    const lax = await destinationOf(db, { ...options, onLoss: ['round', 'clamp', null] });
    const { rejections, converted } = await lax.write([...rows, { id: 0.4 }]);
    expect(await stored()).toEqual(
      cases.map(([column, value, ...results]) => [column, value, results.at(-1)]),
    );
    expect(rejections).toEqual([
      {
        row: rows.length,
        field: 'id',
        reason: '0.4 is not a whole number',
        diagnosis: {
          kind: 'misfit',
          valueType: 'number',
          wantedType: 'integer from -2147483648 to 2147483647',
        },
      },
    ]);
    expect(Object.values(converted!).reduce((sum, count) => sum + count)).toBe(lossy.length + 1);
  });

  test('`truncate` drops the fraction in an integer column, and leaves the others to `round`', async () => {
    const db = await sqlDatabase(kind);
    await db.sql('CREATE TABLE target (id INT PRIMARY KEY, i INT, d DECIMAL(5, 1))');
    const { write } = await destinationOf(db, { onLoss: ['round', 'truncate'] });
    const { converted } = await write([2.77, -2.77].map((n, id) => ({ id, i: n, d: n })));
    expect(await table(db)).toEqual([
      [0, 2, '2.8'],
      [1, -2, '-2.8'],
    ]);
    expect(converted).toEqual({ 'i: truncated': 2, 'd: rounded': 2 });
  });

  test("`initial: destination` is the greatest of the stream's rows up to a limit, in the cursor's form", async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE target (id INT, _source VARCHAR(9), n DECIMAL(20, 0), s VARCHAR(24), day DATE,
      w ${isMysql ? 'DATETIME' : 'timestamp'}(6), z ${isMysql ? 'TIMESTAMP' : 'timestamptz'}(6))`);
    const types = {
      id: 'int32',
      n: 'uint64',
      s: 'string',
      day: 'date',
      w: 'timestamp',
      z: 'timestamp',
    } as const;
    const schema = Object.entries(types).map(([name, type]) => ({ name, type }));
    const open = (source: string) =>
      destinationOf(db, { source, timezone: 'Europe/Berlin' }, { stream: { schema } });
    const micros = (n: number) => `2024-07-01T00:00:00.00100${n}Z`;
    const rowOf = (id: number) => ({
      id,
      n: `1844674407370955161${id}`,
      s: ' BZab'[id],
      day: `2024-07-0${id}`,
      w: micros(id),
      z: micros(id),
    });
    expect(await (await open('ours')).greatestCursor!('id', { $numberInt: '3' })).toBeUndefined();
    await (await open('ours')).write([1, 2, 4].map(rowOf));
    await (await open('theirs')).write([rowOf(3)]);

    const { greatestCursor } = await open('ours');
    const time = Date.UTC(2024, 6, 1);
    const cases: [string, CursorValue, CursorValue | undefined][] = [
      ['id', { $numberInt: '3' }, { $numberLong: '2' }],
      ['id', { $numberInt: '0' }, undefined],
      ['n', { $numberDecimal: rowOf(3).n }, { $numberDecimal: rowOf(2).n }],
      ['s', 'a', 'Z'],
      ['day', '2024-07-03', '2024-07-02'],
      ['w', micros(3), micros(2)],
      ['z', micros(3), micros(2)],
      ['z', dateCursor(time + 5), dateCursor(time + 1)],
    ];
    for (const [field, atMost, expected] of cases)
      expect(await greatestCursor!(field, atMost), field).toEqual(expected);
    await expect(greatestCursor!('s', { $numberInt: '3' })).rejects.toThrow('needs a column');
  });

  test('each mode stores what it can, and rejects only the rows at fault', async () => {
    const db = await sqlDatabase(kind);
    await db.sql('CREATE TABLE target (id INT PRIMARY KEY, mail INT UNIQUE, n INT CHECK (n >= 0))');
    // A changed row, the same row, a new one, one with another's mail, and one that fails the check.
    const rows = [
      [1, 1, 5],
      [2, 2, 0],
      [4, 4, 0],
      [5, 3, 9],
      [6, 6, -1],
    ].map(([id, mail, n]) => ({ id, mail, n }));
    const cases: [options: object, isReplay: boolean, rejected: number[], first: number][] = [
      [{}, false, [3, 4], 5],
      [{ mode: 'insert' }, false, [0, 1, 3, 4], 0],
      [{ mode: 'insert' }, true, [0, 3, 4], 0],
      [{ mode: 'ignore' }, false, [4], 0],
    ];
    for (const [options, isReplay, rejected, first] of cases) {
      await db.sql('DELETE FROM target; INSERT INTO target VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0)');
      const { rejections, converted } = await (
        await destinationOf(db, options, { run: { isReplay } })
      ).write(rows);
      expect([options, rejections!.map(({ row }) => row)]).toEqual([options, rejected]);
      expect(await table(db)).toEqual([
        [1, 1, first],
        [2, 2, 0],
        [3, 3, 0],
        [4, 4, 0],
      ]);
      expect(Object.values(converted!)).toEqual(rejected.length === 1 ? [3] : []);
    }

    const target = await destinationOf(db);
    const { rejections } = await target.write(range(2000).map((id) => ({ id, n: id % 700 === 1 ? -1 : 0 })));
    expect(rejections!.map(({ row }) => row)).toEqual([1, 701, 1401]);
    await target.delete([...range(1990, 2).map((id) => ({ id })), { id: 'none' }]);
    await (await destinationOf(db, {}, { run: { dryRun: true } })).write([{ id: -1 }]);
    expect((await table(db, 'id')).flat()).toEqual([0, 1, ...range(8, 1992)]);
  });

  test('fields find their columns by name, path or position, and the rest is reported', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE target (id INT PRIMARY KEY, city VARCHAR(9) NOT NULL, kind INT DEFAULT 7, serial SERIAL,
      twice INT GENERATED ALWAYS AS (id * 2) STORED)`);
    const open = await destinationOf(db);
    const first = await open.write([{ id: 1, City: 'Oslo', kind: 1, odd: 1 }, { id: 2 }]);
    expect(first.warnings).toEqual([expect.stringContaining('no column for odd')]);
    expect(first.rejections).toMatchObject([{ row: 1, field: 'city' }]);
    await open.write([{ id: 1, city: 'Rome' }]);
    await (
      await destinationOf(db, { columns: { id: '_id', city: 'address.city' } })
    ).write([{ _id: 2, address: { city: 'Bern' } }]);
    const stream = { key: [], schema: schemaOf('a', 'b') };
    await (
      await destinationOf(db, { columns: ['city', 'id'], byPosition: true }, { stream })
    ).write([{ a: 9, b: 3 }]);
    expect(await table(db, 'id, city, kind, twice')).toEqual([
      [1, 'Rome', 7, 2],
      [2, 'Bern', 7, 4],
      [3, '9', 7, 6],
    ]);
    expect(Number(await table(db, 'MIN(serial)'))).toBe(1);

    const rulesOf = async (options: object, ...names: string[]) =>
      (await destinationOf(db, options, { stream: { schema: schemaOf(...names) } })).rules;
    expect(await rulesOf({}, 'id', 'town')).toEqual(['columns-unfed', 'field-unmatched']);
    expect(await rulesOf({ columns: ['id', 'town'] }, 'id')).toEqual(['column-missing']);
    expect(await rulesOf({ byPosition: true }, 'id', 'city')).toEqual(['column-missing']);
  });

  test('a table is inferred from a sample, and keeps what has no column in _extra', async () => {
    const db = await sqlDatabase(kind);
    const stream = { key: ['_id'] };
    const _id = new ObjectId('0123456789abcdef01234567');
    const sample = [
      { _id, n: 1, mixed: '1', 'a.b`"': 'x', N: 2, ['y'.repeat(70)]: 3 },
      { _id: 'A', n: 1.5, mixed: 1 },
    ];
    await (await destinationOf(db, {}, { stream })).prepare();
    const target = await destinationOf(db, {}, { stream, sample });
    const { converted } = await target.write([
      ...sample,
      { _id: 'a', n: '2', late: new Date(0) },
      { _id: 'a ' },
    ]);
    expect(converted).toEqual({ 'n: kept in _extra': 1 });
    const json = (text: string | null) => text && JSON.parse(text);
    const rows = await db.sql(`SELECT * FROM target ORDER BY _id ${isMysql ? '' : 'COLLATE "C"'}`);
    expect(rows.map((row) => [row._id, row.n, json(row.mixed), row['a.b`"'], json(row._extra)])).toEqual([
      [_id.toHexString(), 1, '1', 'x', { N: 2, ['y'.repeat(70)]: 3 }],
      ['A', 1.5, 1, null, null],
      ['a', null, null, null, { n: '2', late: { $date: '1970-01-01T00:00:00Z' } }],
      ['a ', null, null, null, null],
    ]);
    expect((await destinationOf(db, {}, { stream, job: 'other' })).rules).toEqual(['table-owner']);
  });

  test('preSql finds the table that it expects, and makes the one that it creates', async () => {
    const db = await sqlDatabase(kind);
    const stream = { schema: schemaOf('id') };
    const own = (await destinationOf(db, { preSql: 'CREATE TABLE {table} (id INT)' }, { stream }))
      .scriptRunner!;
    await own.prepare();
    expect([await own.instance(), own.destructiveStatement]).toEqual([null, undefined]);

    const ours = (await destinationOf(db, { preSql: ['', 'TRUNCATE {table}; -- all'] }, { stream }))
      .scriptRunner!;
    await ours.prepare();
    expect(ours.destructiveStatement!.total).toBe(true);
    await ours.execute(ours.destructiveStatement!.statement);
    const before = await ours.instance();
    await db.sql('DROP TABLE target');
    await own.execute('CREATE TABLE target (id INT)');
    expect([before, null]).not.toContain(await own.instance());
  });

  test('a time that its format shortens is counted, and one that the zone skips is not moved', async () => {
    const db = await sqlDatabase(kind);
    await db.sql(`CREATE TABLE target (id INT PRIMARY KEY, s TEXT, w ${isMysql ? 'DATETIME' : 'timestamp'})`);
    const options = { timezone: 'Europe/Berlin', formats: { timestamp: 'dd.MM.yyyy HH:mm' } };
    const { converted } = await (
      await destinationOf(db, options)
    ).write([
      { id: 1, s: new Date(1), w: '29.03.2026 02:30' },
      { id: 2, s: new Date(0) },
    ]);
    expect(converted).toEqual({ 's: shortened by its format': 1 });
    expect(await db.sql('SELECT s, w FROM target WHERE id = 1')).toEqual([
      { s: '01.01.1970 01:00', w: '2026-03-29 02:30:00' },
    ]);
  });

  test('streams that share a table do not overwrite each other', async () => {
    const db = await sqlDatabase(kind);
    await db.sql('CREATE TABLE theirs (id INT PRIMARY KEY, n INT); CREATE TABLE heap (id INT, n INT)');
    const shared = (name: string, options = {}) =>
      destinationOf(db, options, {
        stream: { name, schema: schemaOf('id', 'n') },
        request: { manyStreams: true },
      });
    const [east, west] = await Promise.all([shared('east'), shared('west')]);
    await Promise.all([
      east.write([
        { id: 1, n: 1 },
        { id: 2, n: 1 },
      ]),
      west.write([{ id: 1, n: 2 }]),
    ]);
    await west.delete([{ id: 2 }]);
    expect(await table(db, 'id + 2 * n, _source')).toEqual([
      [isMysql ? '3' : 3, 'job/east'],
      [isMysql ? '4' : 4, 'job/east'],
      [isMysql ? '5' : 5, 'job/west'],
    ]);
    expect([(await shared('west')).empty, (await shared('north')).empty]).toEqual([false, true]);

    await (await shared('east', { table: 'theirs' })).write([{ id: 1, n: 1 }]);
    const theirs = await shared('west', { table: 'theirs' });
    expect([theirs.rules, theirs.deleteHazard]).toEqual([[], expect.stringContaining('_source')]);
    expect((await theirs.write([{ id: 1, n: 2 }])).rejections).toHaveLength(1);
    const heap = await shared('west', { table: 'heap', mode: 'upsert' });
    expect([heap.rules, heap.resendHazard]).toEqual([[], expect.stringContaining('no unique key')]);
  });
});
