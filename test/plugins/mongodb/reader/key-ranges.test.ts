import { Binary, Double, MaxKey, MinKey, ObjectId, UUID } from 'mongodb';
import { expect, test } from 'vitest';
import { dateCursor, type KeyRange, type Reader, type Window } from '../../../../src/plugin/index.js';
import { type Scenario, scenario } from '../../../support/index.js';
import { at, range, seed } from '../../../support/steps.js';
import { keyOf, numbersIn, openReader } from './direct.js';

/** In the index's order. */
const IDS = [new MinKey(), null, NaN, -1.5, 7, 8, 'a', 'b', { b: 1 }, true, at(0), new MaxKey()];

/** Reads a range, and checks that its count agrees. */
async function readRange(reader: Reader, keys: KeyRange, window?: Window) {
  const slice = JSON.parse(JSON.stringify(reader.keyRanges.slice(keys, window)));
  const found = await numbersIn(reader.read('orders', { range: slice }));
  expect(await reader.keyRanges.count('orders', keys, window)).toBe(found.length);
  return found;
}

/** How many documents the server fetched for `work`. */
async function examined(s: Scenario, work: () => Promise<unknown>) {
  await s.db.command({ profile: 2 });
  await work();
  await s.db.command({ profile: 0 });
  const entries = await s.db.collection('system.profile').find().toArray();
  await s.db.dropCollection('system.profile');
  return entries.reduce((sum, { docsExamined = 0 }) => sum + docsExamined, 0);
}

test.each(['plain', 'clustered', 'sharded'])(
  'a range of a %s collection is read and counted exactly, whatever the types of its ends',
  async (kind) => {
    const s = await scenario(kind === 'sharded' ? { mongodb: { shards: 2 } } : {});
    if (kind === 'clustered')
      await s.db.createCollection('orders', { clusteredIndex: { key: { _id: 1 }, unique: true } });
    if (kind === 'sharded')
      await s.mongo.db('admin').command({ shardCollection: `${s.database}.orders`, key: { _id: 'hashed' } });
    await s.orders.insertMany(
      IDS.map((_id, n) => ({ _id, n })),
      { forceServerObjectId: true },
    );
    const reader = openReader(s);

    const ends = [undefined, 2, 4, 5, 7, 10];
    for (const from of ends) {
      for (const before of ends.filter((end) => (end ?? Infinity) >= (from ?? 0))) {
        const keys = { from: from && keyOf(IDS[from]), before: before && keyOf(IDS[before]) };
        const expected = range(IDS.length).slice(from, before);
        expect(await readRange(reader, keys), `${from} to ${before}`).toEqual(expected);
        const cut = await reader.keyRanges.cut('orders', keys, 1);
        const second = expected[1] === undefined ? undefined : keyOf(IDS[expected[1]]);
        // The last range may keep a MaxKey.
        if (expected[1] !== IDS.length - 1) expect(cut, `${from} to ${before}`).toBe(second);
      }
    }
    expect(await readRange(reader, { from: keyOf(7), before: keyOf(new Double(7)) })).toEqual([]);
  },
);

test('a count obeys the filter and the window, and a cut does not', async () => {
  const s = await scenario();
  await seed(
    s,
    range(20).map((n) => ({ _id: n, n, updateDate: at(n) })),
  );
  const reader = openReader(s, { filter: { n: { $mod: [2, 0] } } });
  const window = { field: 'updateDate', from: dateCursor(+at(5)) };

  expect(await readRange(reader, { before: keyOf(11) }, window)).toEqual([6, 8, 10]);
  expect(await readRange(reader, {}, window)).toEqual([6, 8, 10, 12, 14, 16, 18]);
  expect(await reader.keyRanges.cut('orders', { from: keyOf(3) }, 4)).toBe(keyOf(7));
  expect(await reader.keyRanges.cut('orders', { from: keyOf(16) }, 4)).toBeUndefined();
  expect(await reader.estimateCount('orders')).toBe(20);
});

test('cuts and plain counts fetch no document', async () => {
  const s = await scenario();
  await seed(
    s,
    range(100).map((_id) => ({ _id })),
  );
  const { keyRanges } = openReader(s);
  const [from, before] = [keyOf(10), keyOf(90)];
  for (const keys of [{}, { from }, { before }, { from, before }]) {
    expect(await examined(s, () => keyRanges.count('orders', keys))).toBe(0);
    expect(await examined(s, () => keyRanges.cut('orders', keys, 50))).toBe(0);
  }
});

test('only a key of one type in its natural order is ordered', async () => {
  const s = await scenario();
  const collation = { locale: 'en' };
  const cases: Record<string, [ids: unknown[], isOrdered: boolean, options?: object]> = {
    objectIds: [[new ObjectId()], true],
    numbers: [[1, 2.5], true, { collation }],
    strings: [['a'], true],
    dates: [[at(0)], true],
    uuids: [[new UUID(), new UUID()], true],
    binaries: [[new UUID(), new Binary(Buffer.alloc(17))], false],
    collated: [['a'], false, { collation }],
    mixed: [[1, 'a'], false],
    documents: [[{ a: 1 }], false],
    empty: [[], false],
    view: [[], false, { viewOn: 'strings' }],
    series: [[1], false, { timeseries: { timeField: 'at' } }],
  };
  const reader = openReader(s);
  for (const [name, [ids, isOrdered, options]] of Object.entries(cases)) {
    const collection = await s.db.createCollection(name, options);
    for (const _id of ids) await collection.insertOne({ _id, at: at(0) });
    expect((await reader.describe(name)).hasOrderedKey, name).toBe(isOrdered);
  }
  expect((await openReader(s, { key: ['at'] }).describe('strings')).hasOrderedKey).toBe(false);
  expect(await reader.estimateCount('view')).toBeUndefined();
  expect(await reader.estimateCount('series')).toBeUndefined();
});

test('documents without a usable cursor are found, by the index if there is one', async () => {
  const s = await scenario();
  const odd = [{}, { at: null }, { at: 'text' }, { at: 5 }, { at: 5, isHidden: true }];
  await seed(
    s,
    [...odd, ...range(50).map((n) => ({ at: at(n) }))].map((each, n) => ({ _id: n, n, pin: 1, ...each })),
  );
  const reader = openReader(s, { filter: { isHidden: { $ne: true } }, projection: { pin: 0 } });
  const read = () =>
    reader.withoutCursor('orders', { field: 'at', type: 'date', batchLimit: { records: 3 } });
  const found = async () => (await numbersIn(read())).sort((a, b) => a - b);

  await s.orders.insertOne({ _id: 99, n: 99, at: [at(0)] });
  expect(await found()).toEqual([0, 1, 2, 3, 99]);
  await s.orders.deleteOne({ _id: 99 });
  await s.orders.createIndex({ at: 1 }, { sparse: true });
  expect(await found()).toEqual([0, 1, 2, 3]);
  await s.orders.createIndex({ at: 1, _id: 1 });
  expect(await examined(s, found)).toBe(odd.length);
  for await (const batch of read()) {
    expect(batch.length).toBeLessThanOrEqual(3);
    expect(batch.row(0)).not.toHaveProperty('pin');
  }
});
