import { Binary, Double } from 'bson';
import { expect, test } from 'vitest';
import type { Field, Shape } from '../../../src/plugin/index.js';
import { complaints, open } from './support.js';
import { decimal, long } from './values.js';

const [REJECTED, DROPPED, KEPT] = ['(rejected)', '(dropped)', '(kept)'];

const shapeOf = (type: Field['type']): Shape => ({
  key: ['id'],
  schema: [
    { name: 'id', type: 'int32' },
    { name: 'v', type },
  ],
});

async function outcome(use: string, options: object, v: unknown, type: Field['type'] = 'any') {
  const { rows, rejections } = await (
    await open(use, { index: 1, ...options }, shapeOf(type))
  ).run([{ id: 1, v }]);
  if (rejections![0]?.field === 'v') return REJECTED;
  if (rows.length === 0) return DROPPED;
  return use === 'filterOut' ? KEPT : rows[0]!.v;
}

test.each([
  ['abcdef', 1, 3, 'bcd'],
  ['abcdef', 4, 9, 'ef'],
  ['abc', 3, 1, ''],
  ['abc', 4, 1, REJECTED],
  ['abc', -1, 2, REJECTED],
  ['abc', 2, -1, REJECTED],
  [null, 1, 3, null],
  [long('1234'), 0, 2, '12'],
  ['😀ab', 2, 1, 'a'],
  ['😀ab', 1, 2, '?a'],
])('substring of %s from %d for %d', async (value, start, length, expected) => {
  expect(await outcome('substring', { start, length }, value)).toBe(expected);
});

test.each([
  ['42', 'left', 5, '0', '00042'],
  ['ab', 'right', 5, 'xy', 'abxyx'],
  ['ab', 'left', 5, 'xy', 'xyxab'],
  ['abcd', 'left', 2, '0', 'ab'],
  [null, 'left', 3, '0', '000'],
  [undefined, 'left', 3, 0, '000'],
  ['ab', 'left', -1, '0', REJECTED],
])('pad of %s on the %s to %d', async (value, side, length, text, expected) => {
  expect(await outcome('pad', { side, length, text }, value)).toBe(expected);
});

test.each([
  ['abcde', 1, 2, 'aXde'],
  ['abcde', 3, 9, 'abcX'],
  ['abc', 1, 0, 'aXbc'],
  ['abc', 3, 1, 'abcX'],
  ['abc', 4, 1, REJECTED],
  [null, 1, 1, null],
])('splice of %s from %d for %d', async (value, start, length, expected) => {
  expect(await outcome('splice', { start, length, text: 'X' }, value)).toBe(expected);
});

test.each([
  ['abc', 'md5', 'lower', '900150983cd24fb0d6963f7d28e17f72'],
  [null, 'md5', 'lower', 'd41d8cd98f00b204e9800998ecf8427e'],
  ['abc', 'sha1', 'upper', 'A9993E364706816ABA3E25717850C26C9CD0D89D'],
])('hashText of %s by %s', async (value, algorithm, letters, expected) => {
  expect(await outcome('hashText', { algorithm, case: letters, secret: 'none' }, value)).toBe(expected);
});

test.each<[unknown, string, string, string, Field['type']?]>([
  [long('6'), '>', '5', DROPPED],
  [long('5'), '>', '5', KEPT],
  ['10', '>', '5', KEPT],
  [null, '>', '5', KEPT],
  [null, '=', 'null', DROPPED],
  ['null', '=', 'null', DROPPED],
  [long('1'), '=', 'null', REJECTED],
  [null, '=', 'a', KEPT],
  [null, '!=', 'a', DROPPED],
  [null, '!=', 'null', KEPT],
  ['abc', 'like', 'a.*', DROPPED],
  ['abc', 'like', 'a%', KEPT],
  [null, 'like', '.*', KEPT],
  [null, 'not like', 'a.*', DROPPED],
  ['abc', 'not like', 'a.*', KEPT],
  [long('2'), '>', '1.5', REJECTED],
  ['abc', '=', '', REJECTED],
  ['abc', 'like', 'a|b', KEPT],
  ['abc\n', 'like', 'abc$', KEPT],
  ['A.汉-1', 'like', '(?i)\\Qa.\\E\\p{IsHan}\\-[\\p{Digit}x]', DROPPED],
  [long('9007199254740993'), '<=', '9007199254740992', KEPT],
  [1, '<', '9223372036854775808', REJECTED],
  [1.5, '>=', '1.5', DROPPED],
  [1.5, '>=', '1.5x', REJECTED],
  [decimal('10.0'), '>', '9.5', DROPPED],
  ['10.0', '>', '9.5', DROPPED, 'decimal'],
  [decimal('18446744073709551615'), '>', '18446744073709551614', DROPPED, 'uint64'],
  [new Date(1000), '=', '1000', DROPPED],
  ['1970-01-01T00:00:01.000900Z', '=', '1000', DROPPED, 'timestamp'],
  ['1970-01-02', '=', '57600000', DROPPED, 'date'],
  [true, '=', 'true', DROPPED],
])('filterOut of %s %s %s', async (field, operator, value, expected, type) => {
  expect(await outcome('filterOut', { operator, value, timezone: 'Asia/Shanghai' }, field, type)).toBe(
    expected,
  );
});

test.each<[unknown, string, Field['type']?]>([
  [new Double(25), '25.0'],
  [new Double(1e7), '10000000'],
  [12345678.5, '12345678.5'],
  [-1e-4, '-0.00010'],
  [1.5e22, '15000000000000000000000'],
  [NaN, 'NaN'],
  [decimal('19.90'), '19.90'],
  [decimal('1E-8'), '0.00000001'],
  [false, 'false'],
  [new Binary(Buffer.from('baba', 'hex')), '汉'],
  [new Date(0), '1970-01-01 08:00:00'],
  ['1970-01-01T00:00:00.000001Z', '1970-01-01 08:00:00', 'timestamp'],
  ['2026-01-02', '20260102', 'date'],
  [[1, 'a'], '[1,"a"]'],
])('%s becomes the text %s', async (value, expected, type) => {
  const formats = { timestamp: 'yyyy-MM-dd HH:mm:ss', date: 'yyyyMMdd' };
  const options = { start: 0, length: 99, timezone: 'Asia/Shanghai', formats, encoding: 'gbk' };
  expect(await outcome('substring', options, value, type)).toBe(expected);
});

test('a field is named by a path or by a position that exists', async () => {
  const cut = { start: 0, length: 1 };
  const { run } = await open('substring', { field: 'a.b', ...cut });
  expect((await run([{ a: [{ b: 'xy' }, { b: ['zz'] }] }, {}])).json).toEqual([
    '{"a":[{"b":"x"},{"b":["z"]}]}',
    '{}',
  ]);

  const { shape } = await open('substring', { index: 0, ...cut }, shapeOf('any'));
  expect(shape).toMatchObject({ key: [], keyIsDerived: true, schema: [{ type: 'string' }, { type: 'any' }] });

  await expect(open('filterOut', { index: 2, operator: '=', value: 1 }, shapeOf('any'))).rejects.toThrow(
    'no field at index 2',
  );
  await expect(open('substring', { index: 0, ...cut })).rejects.toThrow('have no order');
  expect(await complaints('substring', cut)).toContain('field is missing');
  expect(await complaints('pad', { index: 0, side: 'left', length: 1, text: '' })).toBe(
    'text must not be empty',
  );
  for (const value of ['a)(b', 'a*+', '[a-z&&[^b]]'])
    expect(await complaints('filterOut', { index: 0, operator: 'like', value })).toContain('not supported');
});

test('a deletion gains no field and is never filtered out', async () => {
  for (const [use, options] of [
    ['hashText', { algorithm: 'md5', secret: 'none' }],
    ['filterOut', { operator: '=', value: 'null' }],
  ] as const) {
    const { run } = await open(use, { field: 'v', ...options });
    expect(await run([{ _id: 1 }], { deleted: [0] })).toMatchObject({ json: ['{"_id":1}'], deleted: [1] });
  }
});
