import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  countTasks,
  cutAtQuantiles,
  keysetCondition,
  type RangeOperator,
  rangesBetween,
} from '../../../../plugins/common/read/ranges.js';

test.each([
  ['no rows', 0, 1],
  ['too few rows for two tasks', 19, 1],
  ['too few rows for every channel', 30, 3],
  ['one task for each channel', 400, 4],
  ['two tasks for each channel', 401, 8],
  ['no more than the limit', 1e9, 1024],
])('tasks for four channels: %s', (_, rows, tasks) => {
  expect(countTasks(rows, 4, { preferred: 100, smallest: 10 })).toBe(tasks);
});

test('cuts are distinct, and skip the keys that cannot be used', () => {
  const cut = (sample: (string | undefined)[]) => cutAtQuantiles(sample.length, 4, (index) => sample[index]);

  expect(cut([...'abcdefgh'])).toEqual(['c', 'e', 'g']);
  expect(cut([...'aaaaaazz'])).toEqual(['a', 'z']);
  expect(cut(['a', undefined, 'c', 'd'])).toEqual(['c', 'd']);
  expect(cut([])).toEqual([]);
});

test('ranges meet at the cuts, and are open at both ends', () => {
  expect(rangesBetween([])).toEqual([{}]);
  expect(rangesBetween([1, 2])).toEqual([{ before: 1 }, { from: 1, before: 2 }, { from: 2 }]);
});

test('a keyset condition compares as a tuple does', () => {
  const key = fc.array(fc.nat(2), { minLength: 3, maxLength: 3 });
  const evaluate = (sql: string) => eval(sql.replaceAll('AND', '&&').replaceAll('OR', '||'));
  fc.assert(
    fc.property(key, key, fc.constantFrom<RangeOperator>('>', '>=', '<', '<='), (row, point, operator) => {
      const sql = keysetCondition(
        operator,
        row.map((value, at) => (each) => `${value} ${each} ${point[at]}`),
      );
      expect(evaluate(sql)).toBe(evaluate(`'${row.join('')}' ${operator} '${point.join('')}'`));
    }),
  );
});
