import { expect, test } from 'vitest';
import { open } from './support.js';
import { decimal, long } from './values.js';

test('passes what changed in the selected fields, and what the destination may lack', async () => {
  const { run, saved, lookups } = await open('changed', { fields: ['a', 'b.c'], ttl: '1h' });
  const all = [1, 2, 3, 4, '1'].map((_id) => ({ _id, a: 1, x: 0 }));
  expect((await run(all)).origins).toEqual([0, 1, 2, 3, 4]);

  const next = [
    { _id: 1, x: 9, a: 1 },
    { _id: 2, a: 2 },
    { _id: 3, a: 1, b: { c: null } },
    all[3]!,
    { _id: '1', a: 5 },
  ];
  expect((await run(next, { owed: [3, 4] })).origins).toEqual([1, 2, 3, 4]);
  expect((await run(next)).origins).toEqual([]);
  expect((await run(all)).origins).toEqual([1, 2, 4]);

  expect(lookups).toEqual([5, 5, 5, 5]);
  for (const [key, { value, ttl }] of saved)
    expect([key.length + String(value).length, ttl]).toEqual([34, 3_600_000]);
});

test('compares all but the ignored fields, and forgets a deleted key of any number type', async () => {
  const { run, saved } = await open('changed', { ignore: ['at', 'items.at'] });
  const order = (_id: unknown, at: number, n = 1) => ({ _id, at, items: [{ at, n }] });
  await run([order(1, 0), order(2, 0), order(0.5, 0)]);
  expect((await run([order(1, 7), order(2, 7, 2)])).origins).toEqual([1]);

  const deletions = await run([{ _id: long('1') }, { _id: decimal('0.50') }, { _id: 9 }], {
    deleted: [0, 1, 2],
  });
  expect([deletions.deleted, saved.size]).toEqual([[1, 1, 1], 1]);
  expect((await run([order(1, 7)])).origins).toEqual([0]);
});
