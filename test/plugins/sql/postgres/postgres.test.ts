import { Binary, Decimal128, Double, UUID } from 'bson';
import { expect, test } from 'vitest';
import { literal } from '../../../../plugins/sql/postgres/sql.js';
import { toSqlType } from '../../../../plugins/sql/postgres/types.js';
import { sqlDatabase } from '../../../support/sql.js';
import { destinationOf, readAll, readerOf, rowsOf } from '../direct.js';
import { roundTrip } from '../round-trip.js';

const decimal = (text: string) => Decimal128.fromString(text);
const WIDE = `${'9'.repeat(500)}.010`;
const ID = '123e4567-e89b-42d3-a456-426614174000';

test('every type arrives exactly, and is written back exactly', async () => {
  const db = await sqlDatabase('postgres');
  await db.sql(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(5, 2);
    ALTER DATABASE ${db.database} SET DateStyle = 'German'; ALTER DATABASE ${db.database} SET extra_float_digits = -3;
    ALTER DATABASE ${db.database} SET TimeZone = '-05:45'`);
  await roundTrip(db, [
    ['bool', 'false', { type: 'boolean' }, false],
    ['int2', '-32768', { type: 'int32' }, -32768],
    ['int8', '9223372036854775807', { type: 'int64' }, 2n ** 63n - 1n],
    ['numeric', WIDE, { type: 'decimal' }, WIDE],
    ['numeric', `'-Infinity'`, { type: 'decimal' }, '-Infinity'],
    ['numeric(34, 4)', `'NaN'`, { type: 'decimal', precision: 34, scale: 4 }, decimal('NaN')],
    ['price', '-0.05', { type: 'decimal', precision: 5, scale: 2 }, decimal('-0.05')],
    ['money', '1234.5', { type: 'decimal', precision: 19, scale: 2 }, decimal('1234.50')],
    ['float4', '0.1', { type: 'double' }, new Double(0.1)],
    ['float8', '0.30000000000000004', { type: 'double' }, new Double(0.1 + 0.2)],
    ['float8', `'-0'`, { type: 'double' }, new Double(-0)],
    ['float4', `'NaN'`, { type: 'double' }, new Double(NaN)],
    ['float8', `'Infinity'`, { type: 'double' }, new Double(Infinity)],
    ['bit(1)', `'1'`, { type: 'boolean' }, true],
    ['varbit', `'0010'`, { type: 'string' }, '0010'],
    ['char(3)', `'😀'`, { type: 'string' }, '😀  '],
    ['text', `'''\\"$1'`, { type: 'string' }, `'\\"$1`],
    ['mood', `'glad'`, { type: 'string' }, 'glad'],
    ['interval', `'1 mon -0.000001 s'`, { type: 'string' }, '1 mon -00:00:00.000001'],
    ['bytea', `'\\x00ff5c'`, { type: 'bytes' }, new Binary(Buffer.from('00ff5c', 'hex'))],
    ['uuid', `'${ID}'`, { type: 'uuid' }, new UUID(ID)],
    ['jsonb', `'{"a":0.12345678901234567890}'`, { type: 'json' }, '{"a": 0.12345678901234567890}'],
    ['date', `'0044-03-15 BC'`, { type: 'date' }, '0044-03-15 BC'],
    ['time', `'24:00'`, { type: 'time' }, '24:00:00'],
    [
      'timestamp',
      `'2024-01-01 00:00:00.000001'`,
      { type: 'timestamp', scale: 6 },
      '2024-01-01T00:00:00.000001Z',
    ],
    [
      'timestamptz(3)',
      `'1800-01-01 08:00:00.5+08'`,
      { type: 'timestamp', scale: 3 },
      new Date('1800-01-01T00:00:00.5Z'),
    ],
    ['timestamptz', `'infinity'`, { type: 'timestamp', scale: 6 }, 'infinity'],
  ]);
});

test('arrays travel as arrays of their items, and take JSON text too', async () => {
  const db = await sqlDatabase('postgres');
  await db.sql(`CREATE TABLE origin (id int PRIMARY KEY, n int8[], t text[], d numeric(3, 1)[], b bytea[], odd int[]);
    CREATE TABLE target (LIKE origin);
    INSERT INTO origin VALUES (1, '{{1,NULL},{9007199254740993,4}}', ARRAY['a,"b\\', 'NULL', NULL, ''], '{1.5}', ARRAY['\\x00'::bytea], '[0:1]={7,8}')`);
  const reader = readerOf(db, { table: 'origin' });
  const [batch] = await readAll(reader, 'origin');
  expect(batch!.row(0)).toMatchObject({
    t: ['a,"b\\', 'NULL', null, ''],
    d: [decimal('1.5')],
    odd: '[0:1]={7,8}',
  });

  const target = await destinationOf(db, {}, { stream: await reader.describe('origin') });
  await target.write(batch!);
  expect(await db.sql('TABLE target')).toEqual(await db.sql('TABLE origin'));
  const { rejections } = await target.write([
    { id: 2, n: '[9007199254740993]' },
    { id: 3, d: [1.55] },
    { id: 4, d: '{1.55}' },
    { id: 5, t: ['\0'] },
  ]);
  expect(rejections!.map(({ field }) => field)).toEqual(['d', 'd', 't']);
  expect(await db.sql('SELECT n FROM target WHERE id > 1')).toEqual([{ n: '{9007199254740993}' }]);
});

test('schemas, partitions, identities and deferred constraints', async () => {
  const db = await sqlDatabase('postgres');
  await db.sql(`CREATE SCHEMA "Shop"; CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
    CREATE TABLE "Shop".orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      parent int REFERENCES parent DEFERRABLE INITIALLY DEFERRED) PARTITION BY HASH (id);
    CREATE TABLE part PARTITION OF "Shop".orders FOR VALUES WITH (MODULUS 1, REMAINDER 0)`);
  const target = await destinationOf(db, { table: 'Shop.{stream}' });
  const { rejections } = await target.write([
    { id: 7, parent: 1 },
    { id: 8, parent: 2 },
  ]);
  expect(rejections).toEqual([
    {
      row: 1,
      field: 'parent',
      reason: expect.stringContaining('foreign key'),
      diagnosis: {
        kind: 'refused',
        server: 'PostgreSQL',
        code: '23503 (foreign_key_violation of orders_parent_fkey)',
      },
    },
  ]);

  const reader = readerOf(db, { tables: ['*', '!parent'] });
  expect(await reader.streams()).toEqual(['Shop.orders']);
  expect(rowsOf(await readAll(reader, 'Shop.orders')).map(({ id }) => id.value)).toEqual([7]);
});

test('a window from a char(n) cursor has the rows that tie with the bound', async () => {
  const db = await sqlDatabase('postgres');
  await db.sql(
    `CREATE TABLE t (id int PRIMARY KEY, c char(5)); INSERT INTO t VALUES (1, 'B'), (2, 'ab'), (3, NULL)`,
  );
  const reader = readerOf(db, { table: 't' });
  const { bound } = await reader.survey!('t', { field: 'c', ceiling: () => undefined });
  expect(rowsOf(await readAll(reader, 't', { field: 'c', from: bound })).map(({ c }) => c)).toEqual([
    'ab   ',
  ]);
});

test('a read-only server is an outage to a writer, and a reader that writes is refused', async () => {
  const db = await sqlDatabase('postgres');
  await db.sql(`CREATE TABLE target (id serial); INSERT INTO target VALUES (1)`);
  const standby = await destinationOf(db, { session: 'SET default_transaction_read_only = on' });
  await expect(standby.write([{ id: 2 }])).rejects.toMatchObject({ kind: 'transient' });
  const reader = readerOf(db, { table: 'target', where: "nextval('target_id_seq') > 0" });
  await expect(readAll(reader, 'target')).rejects.toMatchObject({ kind: 'refused' });
});

test.each([
  ['off', 'local'],
  ['remote_apply', 'remote_apply'],
])('a commit waits for the disk where synchronous_commit is %s', async (given, used) => {
  const db = await sqlDatabase('postgres');
  await db.sql(`CREATE TABLE target (id int, used text DEFAULT current_setting('synchronous_commit'))`);
  await (await destinationOf(db, { session: `SET synchronous_commit = ${given}` })).write([{ id: 1 }]);
  expect(await db.sql('SELECT used FROM target')).toEqual([{ used }]);
});

test("money is sent as a number, since the server's locale may take a point for a thousands mark", () => {
  expect(literal('1.50', toSqlType('money', -1))).toBe(`E'1.50'::numeric::money`);
});
