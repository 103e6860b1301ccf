import { expect, test } from 'vitest';
import { ids, succeed } from '../../support/steps.js';
import { notes, sharedReplicaSet } from './steps.js';

const scenario = sharedReplicaSet();

test.each([
  ['its own table', undefined],
  ['a table that takes a lightweight DELETE', '_id Int64, note String) ENGINE = ReplacingMergeTree'],
])('deleting every document empties %s, and the job goes on', async (_, definition) => {
  const s = await scenario();
  if (definition) await s.sql(`CREATE TABLE orders (${definition} ORDER BY _id`);
  await s.orders.insertMany(notes([1, 2]));
  const job = s.changes();
  await succeed(s, job);

  await s.orders.deleteMany({});
  await succeed(s, job);
  expect(await ids(s)).toEqual([]);

  await s.orders.insertMany(notes([3]));
  await succeed(s, job);
  expect(await ids(s)).toEqual([3]);
});

test('keys of a type that the collection no longer has are deleted', async () => {
  const s = await scenario();
  await s.sql('CREATE TABLE orders (_id String, note String) ENGINE = ReplacingMergeTree ORDER BY _id');
  await s.orders.insertMany(notes([1, 2]));
  const job = s.changes();
  await succeed(s, job);

  await s.orders.deleteMany({});
  await s.orders.insertMany(notes(['abc']));
  await succeed(s, job);

  expect(await s.sql('SELECT _id FROM orders FINAL')).toEqual([{ _id: 'abc' }]);
});

test('a deletion that finds no row does not make the table count as emptied', async () => {
  const s = await scenario();
  await s.sql(`CREATE TABLE orders (_id Int64, note String, _version UInt64, _deleted UInt8)
    ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY (note, _id)`);
  await s.orders.insertMany(notes([1]));
  const job = s.changes({ reader: { filter: { note: 'wanted' } } });
  expect((await succeed(s, job)).warnings).toEqual([]);

  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'still not' } });

  expect(await succeed(s, job)).toMatchObject({ deleted: 1 });
  await succeed(s, job);
});

test('--full takes the deletes that the stream still holds, however many they are', async () => {
  const s = await scenario();
  await s.orders.insertMany(notes([1, 2, 3]));
  const job = s.changes();
  await succeed(s, job);
  await s.orders.deleteMany({ _id: { $lt: 3 } });

  await succeed(s, job, '--full');

  expect(await ids(s)).toEqual([3]);
});

test('a changed document that cannot be looked up is named, and a full run gets past it', async () => {
  const s = await scenario();
  await s.orders.insertMany(notes(['a']));
  const job = s.changes();
  await succeed(s, job);
  await s.orders.aggregate([{ $set: { _id: { $toDate: 9e15 } } }, { $merge: 'orders' }]).toArray();

  expect((await s.run(job)).json.error).toMatch(/cannot be looked up.*9000000000000000[^]*--full/);
  await succeed(s, job, '--full');
  expect(await s.sql('SELECT toInt32(count()) AS rows FROM orders FINAL')).toEqual([{ rows: 2 }]);
});
