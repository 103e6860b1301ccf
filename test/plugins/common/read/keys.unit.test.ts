import { Long } from 'bson';
import { expect, test } from 'vitest';
import { DuplicateKeyCheck, KeyFields } from '../../../../plugins/common/read/keys.js';
import { Batch } from '../../../../src/plugin/index.js';

const keys = new KeyFields(['_id']);

test('the text of a key is the base64 of a document with only its fields, as state stores it', () => {
  expect(keys.text(Batch.from([{ name: 'a', _id: 1 }]).document(0))).toBe('DgAAABBfaWQAAQAAAAA=');
});

test('the last row of each key is kept, and keys are compared by their bytes', () => {
  const rows = [{ _id: 1 }, { _id: Long.fromInt(1) }, {}, { _id: 1 }, {}].map((row, n) => ({ ...row, n }));

  const kept = [...keys.keepLastOfEach(Batch.from(rows)).rows()];

  expect(kept.map(({ n }) => Number(n))).toEqual([1, 2, 3, 4]);
});

test('a duplicate key fails while it is remembered, and stays out of the message', () => {
  const check = new DuplicateKeyCheck('orders', 'Correct it.', 2);
  for (const key of 'abcde') check.add(key);

  expect(() => check.add('c')).toThrow(
    expect.objectContaining({ message: 'Two rows of orders have the same key.', rowKey: 'c' }),
  );
  expect(() => check.add('a')).not.toThrow();
});
