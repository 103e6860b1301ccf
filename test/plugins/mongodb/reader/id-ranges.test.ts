import { BSON, MaxKey, MinKey } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { optionsSchema } from '../../../../plugins/mongodb/reader/options.js';
import { reader as plugin } from '../../../../plugins/mongodb/reader/index.js';
import { Batch } from '../../../../src/plugin/index.js';
import { scenario } from '../../../support/index.js';
import { at, range, seed } from '../../../support/steps.js';

/** In the index's order. */
const IDS = [new MinKey(), null, -1.5, 7, 'a', { b: 1 }, true, at(0), new MaxKey()];

test('a cut at an id of any type leaves each document in exactly one range', async () => {
  const s = await scenario();
  await seed(
    s,
    IDS.map((_id, n) => ({ _id, n })),
  );
  const options = optionsSchema.parse({ url: s.env.MONGODB_URL, database: s.database, collection: 'orders' });
  const reader = plugin.create(options, { job: 'orders', directory: s.folder, timeout: 60_000 });
  onTestFinished(() => reader.close());

  for (const _id of IDS.slice(1)) {
    const cut = Buffer.from(BSON.serialize({ _id })).toString('base64');
    const seen = [];
    for (const side of ['max', 'min']) {
      for await (const batch of reader.read('orders', { range: { by: '_id', [side]: cut } }))
        seen.push(...[...batch.rows()].map(({ n }) => Number(n)));
    }
    expect(seen).toEqual(range(IDS.length));
  }
});

test('keys that together outgrow a command are all looked up', async () => {
  const s = await scenario();
  const keys = range(18).map((n) => ({ _id: String(n).padEnd(2 ** 20, '.') }));
  await seed(
    s,
    [0, 17].map((n) => ({ ...keys[n], n })),
  );
  const options = optionsSchema.parse({ url: s.env.MONGODB_URL, database: s.database, collection: 'orders' });
  const reader = plugin.create(options, { job: 'orders', directory: s.folder, timeout: 60_000 });
  onTestFinished(() => reader.close());

  const seen = [];
  for await (const batch of reader.lookup('orders', Batch.from(keys), {}))
    seen.push(...[...batch.rows()].map(({ n }) => Number(n)));

  expect(seen).toEqual([0, 17]);
});
