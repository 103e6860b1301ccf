import { Binary, Decimal128, Double, Long, ObjectId, Timestamp, UUID } from 'bson';
import { expect, test } from 'vitest';
import { fieldsByPosition } from '../../../../plugins/common/write/positions.js';
import { formatValue, valueAt } from '../../../../plugins/common/bson/value-text.js';
import { Batch, type FieldType } from '../../../../src/plugin/index.js';

const asRead = (document: object) => Batch.from([document]).row(0);

test.each<[unknown, string | null, FieldType?]>([
  [null, null],
  [true, 'true'],
  [7, '7'],
  [new Double(25), '25'],
  [new Double(-0), '-0'],
  [Long.fromString('9007199254740993'), '9007199254740993'],
  [Decimal128.fromString('1.50'), '1.50'],
  [new ObjectId('0123456789abcdef01234567'), '0123456789abcdef01234567'],
  [new UUID('01234567-89ab-4def-8123-456789abcdef'), '01234567-89ab-4def-8123-456789abcdef'],
  [new Binary(Buffer.from('ab')), 'YWI='],
  [new Timestamp({ t: 1, i: 2 }), '{"$timestamp":{"t":1,"i":2}}'],
  [{ a: [new Double(1), 'x'] }, '{"a":[1.0,"x"]}'],
  [new Date(5), '1970-01-01T08:00:00.005+08:00'],
  ['1970-01-01T00:00:00.000001Z', '1970-01-01T00:00:00.000001Z'],
  ['1970-01-01T00:00:00.000001Z', '1970-01-01T08:00:00.000001+08:00', 'timestamp'],
  ['2026-01-02', '02/01/2026', 'date'],
  ['12:00:00.5', '120000.5', 'time'],
  ['838:59:59', '838:59:59', 'time'],
])('%s is the text %s', (value, expected, type) => {
  const options = { timezone: 'Asia/Shanghai', formats: { date: 'dd/MM/yyyy', time: 'HHmmss[.S]' } };
  expect(formatValue(asRead({ value }).value, type, options)).toBe(expected);
});

test('a date that JavaScript cannot hold is not written as 1970', () => {
  expect(() => formatValue(new Date(NaN))).toThrow('years from 1970');
});

test('a path reaches only what the document holds', () => {
  const document = asRead({
    'a.b': 'own',
    a: { b: 'nested', c: ['x'] },
    n: 1,
    to: { $ref: 'users', $id: 'ann' },
  });
  const paths = ['a.b', 'a.c.0', 'to.$id', 'a.c.length', 'n.value', 'a.constructor', 'x.y'];
  expect(paths.map((path) => valueAt(document, path) ?? '-')).toEqual([
    'own',
    'x',
    'ann',
    '-',
    '-',
    '-',
    '-',
  ]);
});

test('columns are filled by position only from a schema of the same width', () => {
  const schema = [{ name: 'a', type: 'any' as const }];
  expect(fieldsByPosition({ key: [], schema }, ['x'], 't')).toEqual(schema);
  expect(() => fieldsByPosition({ key: [], schema }, ['x', 'y'], 't')).toThrow(
    '1 field (a), but t takes 2 columns',
  );
  expect(() => fieldsByPosition({ key: [] }, ['x'], 't')).toThrow('no order');
});
