import { expect, onTestFinished, test } from 'vitest';
import { MongoClient } from 'mongodb';
import { makeCertificate, scenario, testFolder } from '../support/index.js';

function connect(url, options?) {
  const client = new MongoClient(url, options);
  onTestFinished(() => client.close());
  return client;
}

test('a killed server comes back on its port with its data', async () => {
  const t = await scenario({ mongodb: {} });
  await t.orders.insertOne({ n: 1 }, { writeConcern: { j: true } });
  const { pid } = t.mongoServer;

  await t.mongoServer.kill();
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  await t.mongoServer.restart();

  expect(await t.orders.countDocuments()).toBe(1);
});

test('a replica set of three elects another primary', async () => {
  const t = await scenario({ mongodb: { replicas: 3 } });
  await t.orders.insertOne({ n: 1 }, { writeConcern: { w: 3 } });
  const first = await t.mongoServer.primary();

  await first.kill();

  expect(await t.mongoServer.primary()).not.toBe(first);
  expect(await t.orders.countDocuments()).toBe(1);
});

test('a sharded cluster has its shards behind mongos', async () => {
  const t = await scenario({ mongodb: { shards: 2 } });
  const { shards } = await t.mongo.db('admin').command({ listShards: 1 });
  expect(shards.map((shard) => shard._id)).toEqual(['shard0', 'shard1']);
});

test('a server can demand a login and TLS', async () => {
  const tls = await makeCertificate(testFolder());
  const t = await scenario({
    mongodb: { replicas: 1, tls, auth: { username: 'root', password: 'p@ss/word' } },
  });
  const bareUrl = `mongodb://${t.mongoServer.members[0].host}`;
  const read = (client) => client.db(t.database).collection('orders').findOne();

  await t.orders.insertOne({ n: 1 });

  const anonymous = connect(bareUrl, { tls: true, tlsCAFile: tls.certFile });
  await expect(read(anonymous)).rejects.toThrow('requires authentication');
  const unencrypted = connect(bareUrl, { serverSelectionTimeoutMS: 1000 });
  await expect(read(unencrypted)).rejects.toMatchObject({ name: 'MongoServerSelectionError' });
});

test("failCommand meets the CLI's connections and no others", async () => {
  const t = await scenario({ mongodb: {} });
  const asCli = connect(t.env.MONGODB_URL).db(t.database).collection('orders');
  const fault = await t.failCommand({ commands: ['find'], skip: 1, errorCode: 43 });

  await asCli.findOne();
  await expect(asCli.findOne()).rejects.toMatchObject({ code: 43 });
  await t.orders.findOne();
  await fault.reached();

  expect(await fault.off()).toBe(1);
  await asCli.findOne();
});

test('the TCP proxy takes MongoDB away and gives it back', async () => {
  const t = await scenario();
  const proxy = await t.proxyMongo();
  const db = connect(t.env.MONGODB_URL).db(t.database);
  await db.command({ ping: 1 });

  proxy.down();
  await expect(db.command({ ping: 1 }, { timeoutMS: 1000 })).rejects.toThrow();
  proxy.up();

  expect(await db.command({ ping: 1 })).toMatchObject({ ok: 1 });
});
