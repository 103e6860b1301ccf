import { expect, test } from 'vitest';
import { inGroups } from '../../../plugins/common/groups.js';

test('a group ends at its count, or with the item that fills it, and is never empty', () => {
  const split = (items: number[]) => [...inGroups(items, { count: 3, bytes: 10 }, (item) => item)];
  expect(split([1, 1, 1, 20, 4, 6, 2])).toEqual([[1, 1, 1], [20], [4, 6], [2]]);
  expect(split([1, 1, 1])).toEqual([[1, 1, 1]]);
  expect(split([])).toEqual([]);
});
