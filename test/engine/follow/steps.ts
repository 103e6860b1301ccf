import { MongoClient } from 'mongodb';
import { ConnectionString } from 'mongodb-connection-string-url';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type MongoOptions, type MongoServer, startMongo } from '../../../scripts/servers/mongodb.js';
import type { PartialJob } from '../../support/job-file.js';
import { scenario, waitFor } from '../../support/index.js';
import { ids, type Scenario } from '../../support/steps.js';

export const notes = (keys: unknown[], note = 'new') => keys.map((_id) => ({ _id, note }));

/** A scenario on the given MongoDB, whose `changes` writes a job that follows its change stream. */
export async function scenarioOn(url: string) {
  const s = await scenario();
  const mongo = new MongoClient(url);
  onTestFinished(() => mongo.close());
  const db = mongo.db(s.database);
  const cliUrl = new ConnectionString(url);
  cliUrl.searchParams.set('appName', s.database);
  s.env.MONGODB_URL = cliUrl.toString();
  const changes = (job: PartialJob = {}) =>
    s.job({ ...job, incremental: { cursor: undefined, changeStream: true, ...job.incremental } });
  return { ...s, mongo, db, orders: db.collection('orders'), changes };
}

/** Starts one replica set for the tests of a file, and returns what gives each its scenario. */
export function sharedReplicaSet(options: MongoOptions = {}) {
  let server: MongoServer;
  beforeAll(async () => {
    server = await startMongo({ replicas: 1, ...options });
  });
  afterAll(() => server.stop());
  return async () => ({ ...(await scenarioOn(server.url)), mongoServer: server });
}

export const kinds = (result) =>
  result.streams[0].passes.map(({ kind, resumed }) => (resumed ? `resumed ${kind}` : kind));

export const arrived = (s: Scenario, expected: number[], table?: string) =>
  waitFor(
    `the rows ${String(expected)}`,
    async () => String(await ids(s, table).catch(String)) === String(expected),
  );
