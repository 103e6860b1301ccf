import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { at, column, dated, ids, range, seed, streamOf, succeed } from '../../../support/steps.js';

test('any index on the cursor works, and having none warns with the one to create', async () => {
  const s = await scenario();
  const indexes = {
    // Like one that is still being built, it is listed but cannot be walked.
    none: [{ updateDate: 1, 'tags.$**': 1 }],
    ascending: [{ updateDate: 1 }],
    descending: [{ updateDate: -1 }],
    opposed: [{ updateDate: -1, _id: 1 }],
    sparse: [{ updateDate: 1 }, { sparse: true }],
  } as const;
  const names = Object.keys(indexes);
  const insert = (documents: object[]) =>
    Promise.all(names.map((name) => s.db.collection(name).insertMany(documents)));
  for (const [name, [key, options]] of Object.entries(indexes)) await s.db.createIndex(name, key, options);
  await insert(dated(range(60)));
  await succeed(s, s.job({ reader: { collections: names } }));

  await insert(dated(range(18, 60)));
  const result = await succeed(s, s.job({ reader: { collections: names, batchSize: 2 }, channels: 2 }));
  expect(result.warnings).toEqual([
    expect.stringContaining('db.getCollection("none").createIndex({ "updateDate": 1, _id: 1 })'),
  ]);
  for (const name of names) {
    expect(streamOf(result, name).written, name).toBe(18);
    expect(await ids(s, name), name).toEqual(range(78));
  }
});

test('views, time series, and collated, clustered and capped collections arrive whole', async () => {
  const s = await scenario();
  const kinds = {
    series: { timeseries: { timeField: 'updateDate' } },
    collated: { collation: { locale: 'en', strength: 2, numericOrdering: true } },
    clustered: { clusteredIndex: { key: { _id: 1 }, unique: true } },
    capped: { capped: true, size: 100_000 },
  };
  for (const [name, options] of Object.entries(kinds)) await s.db.createCollection(name, options);
  await s.db.createCollection('viewed', { viewOn: 'collated', collation: kinds.collated.collation });
  await s.db.createIndex('collated', { updateDate: 1, _id: 1 });
  const job = s.job({ reader: { collections: ['*'], batchSize: 3 }, channels: 2, deletes: { hard: 'keep' } });

  for (const [first, count] of [
    [0, 26],
    [26, 5],
  ] as const) {
    const documents = range(count, first).map((n) => ({
      _id: 'aB'[n % 2]! + n,
      n,
      updateDate: at(n * 3600),
    }));
    for (const name of Object.keys(kinds)) await s.db.collection(name).insertMany(documents);
    expect((await succeed(s, job)).written).toBe(5 * count);
  }
  for (const name of [...Object.keys(kinds), 'viewed'])
    expect(new Set(await column(s, 'n', name)), name).toEqual(new Set(range(31)));
});

test('an empty collection succeeds with nothing read, and is loaded once it has documents', async () => {
  const s = await scenario();
  await seed(s, []);
  const job = s.job();
  expect(await succeed(s, job)).toMatchObject({ read: 0, warnings: [], streams: [{ watermark: null }] });
  await seed(s, dated([1]));
  await succeed(s, job);
  expect(await column(s, 'note')).toEqual(['new']);
});

test('a misspelt collection is refused, naming the nearest', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  expect(await s.run(s.job({ reader: { collection: 'ordres' } }))).toMatchObject({
    status: 2,
    json: { error: expect.stringMatching(/no collection named ordres.\sDid you mean orders\?/) },
  });
});
