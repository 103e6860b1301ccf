import { expect, onTestFinished, test } from 'vitest';
import { reader as plugin } from '../../../../plugins/mongodb/reader/index.js';
import { dateCursor } from '../../../../src/plugin/cursor.js';
import type { Json, ReadContext } from '../../../../src/plugin/index.js';
import { scenario } from '../../../support/index.js';
import { at, dated, range } from '../../../support/steps.js';

test('a position says whether resuming at it repeats documents, and a view that it has none', async () => {
  const s = await scenario();
  const options = { url: s.env.MONGODB_URL, database: s.database, collection: 'orders', batchSize: 2 };
  const reader = plugin.create(plugin.options.parse(options), {
    job: 'job',
    directory: '.',
    timeout: 60_000,
  });
  onTestFinished(() => reader.close());
  await s.orders.insertMany(dated(range(5), () => at(0)) as object[]);

  async function resumed(slice: Json) {
    const read = async (position?: Json) => {
      const batches = [];
      for await (const batch of reader.read(
        'orders',
        { range: slice, position, bound: dateCursor(+at(0)) },
        {} as ReadContext,
      ))
        batches.push(batch);
      return batches;
    };
    const { position, repeats } = (await read())[0]!.marks;
    return { repeats, left: (await read(position)).reduce((sum, { length }) => sum + length, 0) };
  }
  const byCursor = { by: 'cursor', window: { field: 'updateDate', from: dateCursor(0) } };
  expect(await resumed({ by: '_id' })).toEqual({ repeats: false, left: 3 });
  await s.orders.createIndex({ updateDate: 1 });
  expect(await resumed(byCursor)).toEqual({ repeats: true, left: 5 });
  await s.orders.createIndex({ updateDate: 1, _id: 1 });
  expect(await resumed(byCursor)).toEqual({ repeats: false, left: 3 });

  await s.db.createCollection('view', { viewOn: 'orders', pipeline: [] });
  expect((await reader.describe('view')).resumeHazard).toContain('no order');
  expect((await reader.describe('orders')).resumeHazard).toBeUndefined();
});
