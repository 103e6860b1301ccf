import { expect, test } from 'vitest';
import { inferFormat, inferUnit } from '../../../src/plugin/helpers/time.js';

const NOW = Date.UTC(2026, 0);

test.each([
  [[1.7e9, 4.1e9, 0], 's'],
  [[1.7e12, 1.71e12, 1.7e9], 'ms'],
  [[1.7e15], 'us'],
  [[1.7e18], 'ns'],
  [[4.1e9], undefined],
  [[2e8, 6e8, 1.1e9, 1.5e9], undefined],
  [[20240101120000], undefined],
])('the unit of %j is %s', (values, unit) => {
  expect(inferUnit(values, NOW)).toBe(unit);
});

test.each([
  [['2024-01-01T09:00:00.123Z', '9999-12-31', ''], "yyyy-MM-dd'T'HH:mm:ss.SSS", [0]],
  [['2024-01-01T09:00:00.123-05:00', '2024-01-01T09:00:00+0530'], "yyyy-MM-dd'T'HH:mm:ss", [-300, 330]],
  [['2024-01-01T09:00:00', '2024-01-01 10:00:00'], 'yyyy-MM-dd', []],
  [['20240101090000123'], 'yyyyMMddHHmmssSSS', []],
  [['2024-01-01', '2024/01/02'], undefined, undefined],
  [['2024-01-01 09:00:00 PM'], undefined, undefined],
  [['2024-01-01-07'], undefined, undefined],
])('the format of %j is %s', (texts, format, offsets) => {
  expect(inferFormat(texts, NOW)).toEqual(format && { format, offsets });
});
