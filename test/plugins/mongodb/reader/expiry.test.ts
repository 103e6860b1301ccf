import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { openReader } from './direct.js';

const RECENT = { $expr: { $gt: ['$at', { $subtract: ['$$NOW', 1000] }] } };

test('each way in which documents expire is found, also behind views', async () => {
  const s = await scenario();
  const timeseries = { timeField: 'at' };
  const clusteredIndex = { key: { _id: 1 }, unique: true };
  const cases: Record<string, [options: object, cause?: string]> = {
    orders: [{}],
    series: [{ timeseries }],
    plainView: [{ viewOn: 'orders' }],
    dangling: [{ viewOn: 'nothing' }],
    log: [{ capped: true, size: 4096 }, 'log is a capped collection'],
    shortSeries: [{ timeseries, expireAfterSeconds: 60 }, 'shortSeries has expireAfterSeconds'],
    clustered: [{ clusteredIndex, expireAfterSeconds: 0 }, 'clustered has expireAfterSeconds'],
    recent: [{ viewOn: 'orders', pipeline: [{ $match: RECENT }] }, 'The view recent uses the current time'],
    outer: [{ viewOn: 'recent' }, 'The view recent uses the current time'],
    union: [{ viewOn: 'orders', pipeline: [{ $unionWith: 'log' }] }, 'log is a capped collection'],
  };
  const reader = openReader(s);
  for (const [name, [options, cause]] of Object.entries(cases)) {
    await s.db.createCollection(name, options);
    expect((await reader.describe(name)).expiry, name).toEqual(cause && { cause, isCertain: true });
  }
  const { expiry } = await openReader(s, { filter: RECENT }).describe('orders');
  expect(expiry?.cause).toBe('The filter uses the current time');

  await s.orders.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  for (const name of ['orders', 'plainView'])
    expect((await reader.describe(name)).expiry?.cause).toBe('orders has the TTL index at_1');
});

test('a user who may only find documents cannot tell whether they expire, nor how text is ordered', async () => {
  const s = await scenario({ mongodb: { auth: { username: 'root', password: 'hunter2' } } });
  await s.orders.insertOne({ _id: 'a' });
  await s.db.createCollection('viewed', { viewOn: 'orders' });
  const privileges = ['orders', 'viewed'].map((collection) => ({
    resource: { db: s.database, collection },
    actions: ['find'],
  }));
  await s.mongo.db('admin').command({ createRole: 'findOnly', privileges, roles: [] });
  await s.mongo.db('admin').command({ createUser: 'reader', pwd: 'hunter5', roles: ['findOnly'] });
  const reader = openReader(s, { username: 'reader', password: 'hunter5' });

  for (const name of ['orders', 'viewed'])
    expect(await reader.describe(name)).toMatchObject({ expiry: { isCertain: false }, hasOrderedKey: false });
});
