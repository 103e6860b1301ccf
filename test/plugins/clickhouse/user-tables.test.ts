import { ObjectId } from 'bson';
import { expect, test } from 'vitest';
import { direct, numbered } from './direct.js';

test('DEFAULT, MATERIALIZED, ALIAS and EPHEMERAL columns behave as in ClickHouse', async () => {
  const { create, load, rows } = await direct();
  await create(`a Int32, fixed Int32 DEFAULT 7, computed Int32 DEFAULT a * 2, maybe Nullable(Int32) DEFAULT 5,
    stored Int32 MATERIALIZED a + 1, named Int32 ALIAS a + 2, raw String EPHEMERAL, size UInt64 DEFAULT length(raw)`);

  const { rejections } = await load(
    numbered({ a: 1 }, { a: 2, fixed: 0, computed: 0, maybe: null, stored: 9, named: 9, raw: 'abc' }),
  );

  expect(rejections).toEqual([]);
  expect(await rows('fixed, computed, maybe, stored, named, size')).toEqual([
    { fixed: 7, computed: 2, maybe: 5, stored: 2, named: 3, size: 0 },
    { fixed: 0, computed: 0, maybe: null, stored: 3, named: 4, size: 3 },
  ]);
});

test('a missing field shifts nothing, and a field without a column is reported', async () => {
  const { create, load, rows } = await direct();
  await create('a Int32, b Nullable(Int32), c Int32');

  const { warnings } = await load(numbered({ c: 3, z: 0, a: 1 }));

  expect(await rows()).toEqual([{ a: 1, b: null, c: 3 }]);
  expect(warnings).toEqual([expect.stringContaining('no column for z')]);
});

test.each([
  ['by the user', undefined],
  ['from `columns`', { items: 'Nested(sku String, n Nullable(UInt8))' }],
])('a Nested column made %s takes an array of documents apart', async (_, columns) => {
  const { create, load, rows } = await direct();
  if (!columns) await create('items Nested(sku String, n Nullable(UInt8))');

  const result = await load(
    numbered({ items: [{ sku: 'a', n: 1 }, { sku: 'b' }] }, {}, { items: null }, { items: 'x' }),
    { columns },
  );

  expect(result).toMatchObject({ warnings: [], rejections: [{ row: 3, field: 'items' }] });
  expect(await rows('items.sku AS sku, items.n AS n')).toEqual([
    { sku: ['a', 'b'], n: [1, null] },
    { sku: [], n: [] },
    { sku: [], n: [] },
  ]);
});

test('one ObjectId fills columns as hex, as bytes and as its time', async () => {
  const { load, rows } = await direct();
  const hex = '65920080aabbccddeeff0011';
  const columns = {
    raw: { from: '_id', type: 'FixedString(12)' },
    made: { from: '_id', type: "DateTime('UTC')" },
  };

  await load([{ _id: new ObjectId(hex) }], {
    columns: { _id: 'String', ...columns },
    stream: { keyTypes: ['objectId'] },
  });

  expect(await rows('_id, lower(hex(raw)) AS raw, made')).toEqual([
    { _id: hex, raw: hex, made: '2024-01-01 00:00:00' },
  ]);
});

test('a row that the server refuses is rejected alone', async () => {
  const { create, load, rows } = await direct();
  await create('a Int32, CONSTRAINT positive CHECK a > 0');

  const { rejections } = await load(numbered({ a: 1 }, { a: -1 }, { a: 3 }));

  expect(rejections).toEqual([{ row: 1, field: null, reason: expect.stringContaining('positive') }]);
  expect(await rows()).toEqual([{ a: 1 }, { a: 3 }]);
});

test('a column whose type is altered between batches gets no corrupt value', async () => {
  const { create, open, rows, sql } = await direct();
  await create('a Int32');
  const write = await open([]);
  await write([{ _id: 1, a: 5 }]);
  await sql('ALTER TABLE t MODIFY COLUMN a Float32');

  await write([{ _id: 2, a: 5 }]);

  expect(await rows()).toEqual([{ a: 5 }, { a: 5 }]);
});
