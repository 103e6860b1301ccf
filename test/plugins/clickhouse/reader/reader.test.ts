import { Binary, Decimal128, Double, Int32, Long, UUID } from 'bson';
import { expect, inject, onTestFinished, test } from 'vitest';
import { reader as plugin } from '../../../../plugins/clickhouse/reader/index.js';
import { Batch, type ReadContext, type ReadRequest } from '../../../../src/plugin/index.js';
import { direct } from '../direct.js';

const ID = '0f8fad5b-d9cb-469f-a165-70867728950e';

async function all(batches: AsyncIterable<Batch>, found: Batch[] = []) {
  for await (const batch of batches) found.push(batch);
  return found;
}

const rowsOf = (batches: Batch[]) => batches.flatMap((batch) => [...batch.rows()]);
const numbers = (batches: Batch[]) => rowsOf(batches).map(({ n }) => Number(n));

async function reading() {
  const d = await direct();
  function open(options: object = { table: 't' }) {
    const parsed = plugin.options.parse({ url: inject('clickhouseUrl'), database: d.database, ...options });
    const reader = plugin.create(parsed, { job: 'job', directory: '.', timeout: 60_000 });
    onTestFinished(() => reader.close());
    const read = (request?: Partial<ReadRequest>, found?: Batch[]) =>
      all(reader.read('t', { range: {}, ...request }, {} as ReadContext), found);
    return { reader, read };
  }
  return { sql: d.sql, open };
}

const WIDE = `-${'9'.repeat(56)}.${'0'.repeat(19)}1`;
const ORDERED: [type: string, sql: string, value: unknown][] = [
  ['UInt32', '4294967295', Long.fromNumber(4294967295)],
  ['UInt64', '18446744073709551615', new Decimal128('18446744073709551615')],
  ['Int128', `'${-(2n ** 127n)}'`, String(-(2n ** 127n))],
  ['UInt256', `'${2n ** 256n - 1n}'`, String(2n ** 256n - 1n)],
  ['Decimal(9, 8)', "'-0.0000001'", new Decimal128('-0.00000010')],
  ['Decimal(76, 20)', `'${WIDE}'`, WIDE],
  ["DateTime('Europe/Berlin')", '1761442200', new Date('2025-10-26T01:30:00Z')],
  ["DateTime64(9, 'UTC')", "'1969-12-31 23:59:59.000000001'", '1969-12-31T23:59:59.000000001Z'],
  ['Date', "'2149-06-06'", '2149-06-06'],
  ['Date32', "'1900-01-01'", '1900-01-01'],
  ['String', "unhex('ff00')", new Binary(Buffer.from('ff00', 'hex'))],
  ['LowCardinality(String)', "'it\\'s é'", "it's é"],
  ['FixedString(3)', "'a'", 'a\0\0'],
  ["Enum8('b' = -1, 'a' = 2)", "'b'", 'b'],
  ['UUID', `'${ID}'`, new UUID(ID)],
  ['IPv4', "'192.0.2.1'", '192.0.2.1'],
  ['IPv6', "'2001:db8::1'", '2001:db8::1'],
  ['Bool', 'true', true],
];
const OTHERS: typeof ORDERED = [
  ['Float64', 'nan', new Double(NaN)],
  ['Float32', '-0.5', new Double(-0.5)],
  ['Array(Nullable(Int8))', '[-1, NULL]', [new Int32(-1), null]],
  ['Map(UInt8, String)', "map(1, 'a')", { 1: 'a' }],
  [
    'Map(String, Bool)',
    "map('a', true, 'a', false)",
    [
      ['a', true],
      ['a', false],
    ],
  ],
  [
    'Tuple(a String, b Tuple(Bool, Date))',
    "('x', (true, '2026-01-01'))",
    { a: 'x', b: [true, '2026-01-01'] },
  ],
  ['JSON', `'{"a":9223372036854775807}'`, '{"a":9223372036854775807}'],
  ['Dynamic', 'NULL', null],
  ['Point', '(1, 2)', '(1,2)'],
];

test('every type is read exactly, and finds its row again as a key and as a position', async () => {
  const { sql, open } = await reading();
  const cases = [...ORDERED, ...OTHERS];
  const key = ORDERED.map((_, n) => `c${n}`);
  await sql(`CREATE TABLE t (${cases.map(([type], n) => `c${n} ${type}`).join()})
    ENGINE = ReplacingMergeTree ORDER BY (${key.join()})`);
  await sql(`INSERT INTO t VALUES (${cases.map(([, value]) => value).join()})`);
  const { reader, read } = open();
  const [batch] = await read();
  expect(rowsOf([batch!])).toEqual([Object.fromEntries(cases.map(([, , value], n) => [`c${n}`, value]))]);

  const stream = await reader.describe('t');
  expect(stream.key).toEqual(key);
  expect(stream.schema![7]).toEqual({ name: 'c7', type: 'timestamp', scale: 9, required: true });
  expect(stream.findings.map(({ rule }) => rule)).toEqual(['column-as-text', 'column-as-text']);
  const stranger = { ...batch!.row(0), c0: 'none', c13: 'none', c14: 'none' };
  expect(rowsOf(await all(reader.lookup!('t', Batch.from([batch!.row(0), stranger]), {})))).toHaveLength(1);
  const position = batch!.marks.position as object;
  expect(await read({ position: { ...position, repeats: true } })).toHaveLength(1);
  expect(await read({ position: { ...position } })).toEqual([]);
});

test('slices cover a table once, and a resume repeats rows only where it says so', async () => {
  const { sql, open } = await reading();
  await sql(`CREATE TABLE t (n Int32, day Date) ENGINE = MergeTree ORDER BY (day, intDiv(n, 3))`);
  await sql('INSERT INTO t SELECT number, intDiv(number, 30) FROM numbers(120)');
  const { reader, read } = open({ table: 't', batchSize: 10 });
  const slices = await reader.split('t', { channels: 4 });
  expect(slices).toHaveLength(4);
  const parts = await Promise.all(slices.map(({ range }) => read({ range })));
  expect(numbers(parts.flat()).sort((a, b) => a - b)).toEqual([...Array(120).keys()]);

  const [first] = await read();
  expect([first!.length, first!.marks.repeats]).toEqual([12, false]);
  expect(Math.min(...numbers(await read({ position: first!.marks.position })))).toBe(12);

  const tied = open({ table: 't', batchSize: 10, splitBy: 'day' });
  const [cut] = await tied.read();
  expect(cut!.marks.repeats).toBe(true);
  expect(numbers(await tied.read({ position: cut!.marks.position }))).toHaveLength(120);
  await expect(open({ table: 't', key: 'day' }).read()).rejects.toMatchObject({
    message: 'Two rows of t have the same key.',
    rowKey: expect.any(String),
  });
});

test('a table is read as its current rows, through columns, a condition or a query', async () => {
  const { sql, open } = await reading();
  await sql(`CREATE TABLE t (id Int32, n Int32, _version UInt64, _deleted UInt8)
    ENGINE = ReplacingMergeTree(_version) ORDER BY id`);
  await sql('SYSTEM STOP MERGES t');
  await sql('INSERT INTO t VALUES (1, 1, 1, 0), (2, 2, 1, 0), (3, 3, 1, 0)');
  await sql('INSERT INTO t VALUES (1, 10, 2, 0), (2, 2, 2, 1)');
  expect(JSON.stringify(rowsOf(await open().read()))).toBe('[{"id":1,"n":10},{"id":3,"n":3}]');

  const chosen = open({
    table: 't',
    columns: [
      { name: 'n', sql: 'n + 1' },
      { name: 'none', sql: 'null' },
    ],
    where: 'n < 4 -- few',
  });
  expect(rowsOf(await chosen.read())).toEqual([{ n: Long.fromInt(4), none: null, id: new Int32(3) }]);
  expect((await chosen.reader.describe('t')).schema!.map(({ name }) => name)).toEqual(['n', 'none']);

  const query = open({ query: 'SELECT sum(n) AS n, count() FROM t;' });
  expect(numbers(await query.read())).toEqual([18]);
  expect(await query.reader.describe('t')).toMatchObject({ key: [], resumeHazard: expect.any(String) });
  await expect(open({ table: 't', where: 'nn = 1' }).reader.describe('t')).rejects.toMatchObject({
    kind: 'refused',
  });
});

test('an error in the middle of a reply is neither its end nor a row, and text that looks like one is no error', async () => {
  const { open } = await reading();
  const found: Batch[] = [];
  const query = `SELECT toInt32(number) AS n, throwIf(number = 40000, 'midway') + 7 AS seven, repeat('x', 500)
    FROM numbers(50000) SETTINGS max_block_size = 100`;
  await expect(open({ query, batchSize: 1 }).read({}, found)).rejects.toThrow(
    '395 (FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)',
  );
  expect(found.length).toBeGreaterThan(0);
  expect(found.at(-1)!.row(0)).toMatchObject({
    n: new Int32(found.length - 1),
    seven: new Int32(7),
  });

  const text = 'Code: 1. DB::Exception: logged';
  expect(rowsOf(await open({ query: `SELECT '${text}' AS text` }).read())).toEqual([{ text }]);
});

test('rows expire by a TTL that deletes, and by a condition on the current time', async () => {
  const { sql, open } = await reading();
  const cause = async (options?: object) => (await open(options).reader.describe('t')).expiry?.cause;
  await sql('CREATE TABLE t (n Int8, d Date) ENGINE = MergeTree ORDER BY n TTL d + 1 RECOMPRESS CODEC(ZSTD)');
  expect(await cause()).toBeUndefined();
  expect(await cause({ table: 't', where: 'd >= today()' })).toBe('`where` uses the current time');
  await sql('ALTER TABLE t MODIFY TTL d + 1');
  expect(await cause()).toBe('t has a TTL');
});
