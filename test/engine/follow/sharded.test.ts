import { MongoClient } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { column, ids, range, succeed } from '../../support/steps.js';

test('changes arrive through mongos, also those that move a document to another shard', async () => {
  const s = await scenario({ mongodb: { shards: 2 } });
  const admin = s.mongo.db('admin');
  await admin.command({ shardCollection: `${s.database}.orders`, key: { region: 'hashed' } });
  await s.orders.insertMany(range(10).map((_id) => ({ _id, region: _id })));
  // A run ends once every shard has passed its present, which an idle one does only every ten seconds.
  const members = s.mongoServer!.members.slice(1).map(({ url }) => new MongoClient(url));
  const note = (member: MongoClient) => member.db('admin').command({ appendOplogNote: 1, data: { tick: 1 } });
  const ticking = setInterval(() => void Promise.allSettled(members.map(note)), 200);
  onTestFinished(async () => {
    clearInterval(ticking);
    await Promise.all(members.map((member) => member.close()));
  });
  const job = s.job({ incremental: { cursor: undefined, changeStream: true } });
  await succeed(s, job);

  await s.orders.deleteMany({ _id: { $gte: 8 } });
  for (const _id of range(8)) await s.orders.updateOne({ _id, region: _id }, { $set: { region: 99 } });

  expect(await succeed(s, job)).toMatchObject({ deleted: 2 });
  expect(await ids(s)).toEqual(range(8));
  expect(await column(s, 'region')).toEqual(Array(8).fill(99));
});
