import { expect, test } from 'vitest';
import { parseFilter } from '../../../plugins/common/filter.js';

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
  ['{ status: paid }', 'must be one document'],
  [{ at: { $date: 'yesterday' } }, 'cannot be read'],
])('%j is refused', (given, reason) => {
  expect(() => parseFilter(given)).toThrow(reason);
});
