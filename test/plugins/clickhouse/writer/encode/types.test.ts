import { Binary, BSONRegExp, Decimal128, Double, Long, MinKey, ObjectId, Timestamp, UUID } from 'bson';
import { expect, test } from 'vitest';
import { direct, numbered } from '../../direct.js';

const dec = (text: string) => Decimal128.fromString(text);
const at = (text: string) => new Date(text);
const ID = new ObjectId('65920080aabbccddeeff0011');
const UUID_TEXT = '00112233-4455-4677-8899-aabbccddeeff';
const MISSING = 'missing, stored as the default';
const SECONDS = 'taken as seconds';
const REJECTED = Symbol('rejected');

/** A value, and how ClickHouse prints what is stored. A third item is the loss that must be counted. */
type Case = [value: unknown, stored: string | null | typeof REJECTED, loss?: string];

const rejected = (...values: unknown[]) => values.map((value): Case => [value, REJECTED]);

async function check(type: string, options: object, cases: Case[]) {
  const { create, load, rows } = await direct();
  await create(`v ${type}`, 'Memory');

  const result = await load(numbered(...cases.map(([v]) => ({ v }))), { overrides: { v: options } });

  const stored = new Map((await rows('_id, toString(v) AS v')).map(({ _id, v }) => [_id, v]));
  expect(cases.map((_, row) => (stored.has(row) ? stored.get(row) : REJECTED))).toEqual(
    cases.map((each) => each[1]),
  );
  expect(result.rejections).toEqual(
    cases.flatMap(([, outcome], row) =>
      outcome === REJECTED
        ? {
            row,
            field: 'v',
            reason: expect.stringContaining('does not fit the column v'),
            diagnosis: expect.objectContaining({ kind: 'misfit' }),
          }
        : [],
    ),
  );
  const losses: Record<string, number> = {};
  for (const [, , loss] of cases) if (loss) losses[`v: ${loss}`] = (losses[`v: ${loss}`] ?? 0) + 1;
  expect(result.converted).toEqual(losses);
}

test.each([8, 16, 32, 64, 128, 256].flatMap((bits) => [`Int${bits}`, `UInt${bits}`]))(
  '%s takes its limits and nothing beyond',
  (type) => {
    const span = 1n << BigInt(type.replace(/\D/g, ''));
    const min = type.startsWith('U') ? 0n : -span / 2n;
    const max = min + span - 1n;
    return check(type, {}, [
      [`${min}`, `${min}`],
      [`${max}`, `${max}`],
      [100, '100'],
      [-100, min < 0n ? '-100' : REJECTED],
      ...rejected(`${min - 1n}`, `${max + 1n}`),
    ]);
  },
);

// prettier-ignore
const EXACT: Record<string, Case[]> = {
  Int64: [
    ['42', '42'], [' -7 ', '-7'], ['1e3', '1000'], [new Double(5), '5'], [dec('5.00'), '5'], [true, '1'],
    [Long.fromString('9007199254740993'), '9007199254740993'], [Long.MIN_VALUE, '-9223372036854775808'],
    [new Date(1234), '1234'], [null, REJECTED], [undefined, '0', MISSING],
    ...rejected(1.5, NaN, Infinity, 2 ** 63, '', '0x10', '1,000', 'x', [1], { a: 1 }, ID),
  ],
  UInt64: [[new Timestamp({ t: 1, i: 2 }), '4294967298'], ...rejected(Long.fromInt(-1))],
  'Decimal(18, 2)': [
    [dec('5500'), '5500'], [dec('1.10'), '1.1'], [dec('-1.2300'), '-1.23'], [19.99, '19.99'], ['0.07', '0.07'],
    [dec('9999999999999999.99'), '9999999999999999.99'],
    ...rejected(dec('1.005'), dec('1E+16'), dec('NaN'), 0.1 + 0.2, dec('1234567890123456789012345678901234')),
  ],
  'Decimal(5, 2)': [[999, '999'], ...rejected(1000)],
  'Decimal(38, 4)': [[dec('123456789012345678901234567890.1234'), '123456789012345678901234567890.1234'], [-1, '-1']],
  'Decimal(76, 38)': [[dec('-1E-38'), `-0.${'0'.repeat(37)}1`], [3, '3'], [0.1, '0.1'], [0, '0']],
  Float64: [
    [0.1, '0.1'], [NaN, 'nan'], [-Infinity, '-inf'], [-0, '-0'], [7, '7'], ['2.5', '2.5'], [dec('1.10'), '1.1'],
    [dec('Infinity'), 'inf'], [dec('-0'), '-0'], ['-0.0', '-0'],
    ...rejected(Long.fromString('9007199254740993'), dec('1E+400'), dec('1E-400'), 'x'),
  ],
  Float32: [[0.1, '0.1'], [16777216, '16777216'], [NaN, 'nan'], ...rejected(16777217, 0.123456789, 1e39)],
  Bool: [[true, 'true'], [0, 'false'], ['TRUE', 'true'], ['1', 'true'], ...rejected(7, 'yes', new Date(1))],
  String: [
    ['北京\0😀', '北京\0😀'], ['x'.repeat(20_000), 'x'.repeat(20_000)], [ID, ID.toHexString()], [42, '42'], [-0, '-0'],
    [dec('1.10'), '1.10'], [dec('1234567890123456789012345678901234'), '1234567890123456789012345678901234'],
    [Long.MAX_VALUE, '9223372036854775807'], [true, 'true'], [new UUID(UUID_TEXT), UUID_TEXT],
    [at('0001-01-01T00:00:00.001Z'), '0001-01-01T00:00:00.001Z'], [new Binary(Buffer.from('abc')), 'abc'],
    [new Date(8.64e15), '{"$date":{"$numberLong":"8640000000000000"}}'], [new MinKey(), '{"$minKey":1}'],
    [new BSONRegExp('a"', 'i'), '{"$regularExpression":{"pattern":"a\\"","options":"i"}}'],
    [{ a: [1, NaN, -0] }, '{"a":[1,{"$numberDouble":"NaN"},-0.0]}'],
  ],
  'FixedString(3)': [['abc', 'abc'], ['北', '北'], [123, '123'], ...rejected('abcd', '北京')],
  'FixedString(24)': [[ID, ID.toHexString()]],
  UUID: [
    [new UUID(UUID_TEXT), UUID_TEXT], [UUID_TEXT.toUpperCase(), UUID_TEXT], [UUID_TEXT.replaceAll('-', ''), UUID_TEXT],
    ...rejected('x', new Binary(Buffer.alloc(16), 3)),
  ],
  "Enum8('a' = -1, 'it\\'s, (b)' = 5)": [['a', 'a'], ["it's, (b)", "it's, (b)"], [-1, 'a'], [undefined, 'a', MISSING], ...rejected('c', 2)],
  "Enum16('a' = 1000)": [['a', 'a']],
  IPv4: [['192.0.2.1', '192.0.2.1'], [1, '0.0.0.1'], [3221225985, '192.0.2.1'], ...rejected('192.0.2', '::1', -1, 1.5)],
  IPv6: [['2001:DB8::1', '2001:db8::1'], ['::', '::'], ['192.0.2.1', '::ffff:192.0.2.1'], ...rejected('x', 1)],
  Date: [
    [at('2026-01-02'), '2026-01-02'], ['2149-06-06', '2149-06-06'], [86_400, '1970-01-02', SECONDS],
    ...rejected(at('2026-01-02T00:00:00.001Z'), '1969-12-31', '2149-06-07', '2026-02-30', '20260101', true),
  ],
  Date32: [['1900-01-01', '1900-01-01'], [at('2299-12-31'), '2299-12-31'], ...rejected('1899-12-31')],
  "DateTime('UTC')": [
    [ID, '2024-01-01 00:00:00'], [new Timestamp({ t: 60, i: 0 }), '1970-01-01 00:01:00'],
    [1704067200, '2024-01-01 00:00:00', SECONDS], [1704067200000, '2024-01-01 00:00:00', 'taken as milliseconds'], ['1704067200', '2024-01-01 00:00:00', SECONDS],
    ['2024-01-01T08:00:00+08:00', '2024-01-01 00:00:00'], [at('2106-02-07T06:28:15Z'), '2106-02-07 06:28:15'],
    ...rejected(new Date(1), new Date(-1000), '01/02/2024', '2024-01-01T08:00:00+99:99'),
  ],
  "DateTime('Asia/Shanghai')": [['2024-01-01 08:00:00', '2024-01-01 08:00:00'], [new Date(0), '1970-01-01 08:00:00']],
  "DateTime64(0, 'UTC')": [[new Date(-1000), '1969-12-31 23:59:59'], ...rejected(new Date(1))],
  "DateTime64(1, 'UTC')": [[new Date(-100), '1969-12-31 23:59:59.9'], ...rejected(new Date(10))],
  "DateTime64(3, 'UTC')": [
    [at('0001-01-01'), '0001-01-01 00:00:00.000'], [at('9999-12-31T23:59:59.999Z'), '9999-12-31 23:59:59.999'],
    [1704067200.5, '2024-01-01 00:00:00.500', SECONDS], ...rejected(new Date(8.64e15), Date.UTC(1972, 0)),
  ],
  "DateTime64(6, 'UTC')": [['2024-01-01T00:00:00.123456Z', '2024-01-01 00:00:00.123456'], [new Date(1), '1970-01-01 00:00:00.001000']],
  "DateTime64(9, 'UTC')": [[at('2024-01-01T00:00:00.123Z'), '2024-01-01 00:00:00.123000000'], ...rejected(at('2263-01-01'))],
  'LowCardinality(Nullable(String))': [['', ''], [null, null], [undefined, null]],
  'SimpleAggregateFunction(max, Int32)': [['42', '42']],
  'Array(UInt8)': [[[1, '2'], '[1,2]'], [[], '[]'], [Array(200).fill(1), `[${Array(200).fill(1)}]`], ...rejected([300], [null], 1)],
  'Array(Array(Nullable(Float64)))': [[[[NaN, null], [], [-0]], '[[nan,NULL],[],[-0]]']],
  'Map(String, Array(Int8))': [[{ a: [1], 北: [] }, "{'a':[1],'北':[]}"], ...rejected([1], { a: 1 })],
  'Map(UInt8, LowCardinality(String))': [[{ 1: 'a' }, "{1:'a'}"], ...rejected({ x: 'a' })],
  'Tuple(Int8, String)': [[[1, 'a'], "(1,'a')"], ...rejected([1], [1, 'a', 2], { a: 1 })],
  'Tuple(a Int8, `b c` Nullable(String))': [[{ 'b c': 'x', a: 1 }, "(1,'x')"], [{}, '(0,NULL)', MISSING], ...rejected({ z: 1 })],
  'Array(Tuple(m Map(String, Tuple(d Date, n Decimal(9, 1))), u Nullable(UUID)))': [
    [[{ m: { k: { d: '2026-01-02', n: 1.5 } } }], "[({'k':('2026-01-02',1.5)},NULL)]"],
  ],
  JSON: [
    [{ a: { b: 1 }, c: ['x'] }, '{"a":{"b":1},"c":["x"]}'], ['{"a":1}', '{"a":1}'], [{}, '{}'], [undefined, '{}'],
    [{ t: '2026-01-02T08:00:00+08:00', d: '2026/01/02' }, '{"d":"2026\\/01\\/02","t":"2026-01-02T08:00:00+08:00"}'],
    ...rejected({ a: 1, b: null }, { c: { d: {} } }, [1], 'x'),
  ],
  'JSON(max_dynamic_paths = 8)': [[{ a: { b: 1 } }, '{"a":{"b":1}}']],
  'Array(JSON)': [[[{ a: 1 }], `['{"a":1}']`]],
};

test.each(Object.entries(EXACT))('%s stores what fits, and rejects the rest', (type, cases) =>
  check(type, {}, cases),
);

// prettier-ignore
const WITH_OPTIONS: [string, object, Case[]][] = [
  ['Int8', { onLoss: 'round' }, [[1.5, '2', 'rounded'], [-1.5, '-2', 'rounded'], [1.4, '1', 'rounded'], [1, '1'], ...rejected(300)]],
  ['Int8', { onLoss: 'clamp' }, [[300, '127', 'clamped'], [-Infinity, '-128', 'clamped'], ...rejected(1.5, 'x', NaN)]],
  ['Nullable(Int8)', { onLoss: 'null' }, [[300, null, 'made null'], ['x', null, 'made null'], [null, null], [1, '1']]],
  ['Int8 DEFAULT 9', { onLoss: 'null' }, [[300, '9', 'made null'], [null, '9', 'null stored as the default']]],
  ['JSON', { onLoss: 'round' }, [[{ a: 1, b: null, c: { d: {} } }, '{"a":1}', 'changed by the JSON type']]],
  ['Nullable(Int8)', { onLoss: ['round', 'clamp', 'null'] }, [[0.5, '1', 'rounded'], [1e9, '127', 'clamped'], [{}, null, 'made null']]],
  ['Array(Nullable(Int8))', { onLoss: 'null' }, [[[1, 300], '[1,NULL]', 'made null']]],
  ['Array(Int8)', { onLoss: ['round', 'null'] }, [[[1.5, 300], '[]', 'made null']]],
  ['Decimal(5, 2)', { onLoss: ['round', 'clamp'] }, [[dec('1.005'), '1.01', 'rounded'], [dec('1E+6000'), '999.99', 'clamped']]],
  ['Float32', { onLoss: ['round', 'clamp'] }, [[16777217, '16777216', 'rounded'], [1e39, '3.4028235e38', 'clamped']]],
  ['Int8', { onLoss: ['round', 'truncate'] }, [[2.7, '2', 'truncated'], [-2.7, '-2', 'truncated'], [127.9, '127', 'truncated'], ...rejected(128)]],
  ['Decimal(5, 1)', { onLoss: ['round', 'truncate'] }, [[2.77, '2.8', 'rounded']]],
  ['Float64', { onLoss: 'round' }, [[Long.fromString('9007199254740993'), '9007199254740992', 'rounded']]],
  ['FixedString(4)', { onLoss: 'clamp' }, [['abcde', 'abcd', 'clamped'], ['ab北', 'ab', 'clamped']]],
  ["Nullable(Enum8('a' = 1))", { onLoss: 'null' }, [['b', null, 'made null']]],
  ['Date', { onLoss: ['round', 'clamp'] }, [[at('2026-01-02T23:59:59Z'), '2026-01-02', 'rounded'], [at('0001-01-01'), '1970-01-01', 'clamped']]],
  ['Date', { timezone: 'Asia/Shanghai' }, [[at('2026-01-01T16:00:00Z'), '2026-01-02'], ['2026-01-02', '2026-01-02']]],
  // Its clocks skipped that midnight.
  ['Date', { timezone: 'America/Sao_Paulo' }, [['2018-11-04', '2018-11-04']]],
  // Its clocks skipped that whole day.
  ['Date', { timezone: 'Pacific/Apia' }, [['2011-12-31', '2011-12-31'], ...rejected('2011-12-30')]],
  // Its clocks showed that midnight twice.
  ['Date', { timezone: 'America/Havana' }, [[at('2023-11-05T04:00:00Z'), '2023-11-05'], [at('2023-11-05T05:00:00Z'), '2023-11-05']]],
  ['Date32', { onLoss: 'round' }, [['2024-01-01T23:59:59.999999999Z', '2024-01-01', 'rounded'], ['1960-01-01T23:59:59.999999999Z', '1960-01-01', 'rounded']]],
  ["DateTime64(9, 'UTC')", { onLoss: 'round' }, [['2024-01-01T00:00:00.1234567891Z', '2024-01-01 00:00:00.123456789', 'rounded']]],
  ["DateTime('UTC')", { onLoss: 'round' }, [[new Date(1999), '1970-01-01 00:00:01', 'rounded']]],
  ["DateTime64(3, 'UTC')", { onLoss: 'clamp' }, [[new Date(8.64e15), '9999-12-31 23:59:59.999', 'clamped']]],
  ["DateTime64(3, 'UTC')", { unit: 'ms' }, [[1500, '1970-01-01 00:00:01.500']]],
  ["DateTime('UTC')", { timezone: 'America/New_York' }, [
    ['2026-07-01 08:00', '2026-07-01 12:00:00'], ['2026-07-01T08:00:00Z', '2026-07-01 08:00:00'],
    ['2026-11-01 01:30:00', '2026-11-01 05:30:00', 'repeated local time taken as the first'], ...rejected('2026-03-08 02:30:00'),
  ]],
];

test.each(WITH_OPTIONS)('%s with %j converts as told, and counts each loss', check);
