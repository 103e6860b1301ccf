import { expect, test } from 'vitest';
import { parseFilter } from '../../../../plugins/common/read/filter.js';

test.each([
  { at: { $date: '2024-01-01T00:00:00' } },
  { at: { $date: { $numberLong: '1704067200000' } } },
  '{ "at": { "$date": 1704067200000 } }',
  "{ at: ISODate('2024-01-01 00:00') }",
  "{ at: new Date('2024-01-01') }",
  "{ at: new Date('2024-01-01T08:00:00+08:00') }",
  '{ at: new Date(1704067200000) }',
])('%j holds the same date on every host', (given) => {
  expect(parseFilter(given)).toEqual({ at: new Date('2024-01-01T00:00:00Z') });
});

test.each([
  ["{ at: new Date('2024-01-01T00:00:00') }", 'depend on the host'],
  ['{ at: new Date(2024, 0, 1) }', 'depend on the host'],
  ["{ at: Date('2024-01-01') }", 'depend on the host'],
  ['{ at: new Date() }', 'differ on every run'],
  ['{ id: 9007199254740993 }', 'loses digits'],
  ['{ id: 0x20000000000001 }', 'loses digits'],
  ['{ id: NumberLong(9007199254740993) }', 'loses digits'],
  ['{ rate: NumberDecimal(0.12345678901234567890123) }', 'loses digits'],
  ['{ id: NumberInt(3000000000) }', 'out of the range of int32'],
  ["{ id: Int32('1.5') }", 'not a whole number'],
  [{ id: { $numberInt: 'many' } }, 'not a number'],
  [{ rate: { $numberDouble: '1,5' } }, 'not a number'],
  [{ at: { $date: { $numberLong: '18446744073709551616' } } }, 'out of the range of int64'],
  ['{ status: paid }', 'must be one document'],
  [{ at: { $date: 'yesterday' } }, 'cannot be read'],
])('%j is refused', (given, reason) => {
  expect(() => parseFilter(given)).toThrow(reason);
});

test('digits in text and in a pattern are no number, and a long number that a double holds is kept', () => {
  expect(
    parseFilter(
      "{ a: 'no. 12345678901234567890 ', b: /'-12345678901234567890/, c: 1700000000000000, d: 0.10 }",
    ),
  ).toMatchObject({ a: 'no. 12345678901234567890 ', c: 1700000000000000, d: 0.1 });
});
