import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { adminCommand, startMongod } from '../../../scripts/servers/mongo-process.js';
import { findMongod } from '../../../scripts/servers/mongod-binary.js';
import { failCommand } from '../../support/fail-command.js';
import { faults, forThisTest, scenario, waitFor } from '../../support/index.js';
import { NO_COPY } from '../../support/state-copy.js';
import {
  at,
  column,
  dated,
  EAGER,
  ids,
  killAfter,
  range,
  saved,
  seed,
  succeed,
} from '../../support/steps.js';
import { NONE, verify } from '../verify/steps.js';
import { kinds, notes, scenarioOn, sharedReplicaSet } from './steps.js';

const replicaSet = sharedReplicaSet({ auth: { username: 'root', password: 'loopback' } });

const WAYS_ON = /--full.*onLostHistory: reload.*sync state set/;

async function findings(s, job: string) {
  const { json } = await s.cli(['check', job, '--json']);
  return json.findings.map(({ level, message }) => `${level}: ${message}`).join('\n');
}

test('the token of a quiet collection outruns the oplog, and history that is lost is never passed over', async () => {
  const options = { binary: await findMongod() };
  const server = forThisTest(
    await startMongod(options, ['--replSet=small', '--oplogSize=1', '--syncdelay=1']),
  );
  await adminCommand(server.host, options, {
    replSetInitiate: { _id: 'small', members: [{ _id: 0, host: server.host }] },
  });
  await waitFor(
    'a primary',
    async () => (await adminCommand(server.host, options, { isMaster: 1 })).ismaster,
  );
  const s = await scenarioOn(server.url);
  const oldest = async () => (await s.mongo.db('local').collection('oplog.rs').findOne())!.ts;
  const present = async () => (await s.db.command({ ping: 1 })).operationTime;
  /** Writes tenths of the oplog's size elsewhere. */
  async function noise(tenths: number) {
    for (let n = 0; n < tenths; n++) await s.db.collection('busy').insertOne({ noise: randomBytes(100_000) });
  }
  /** The oplog shrinks only as it is written to, and as far as its last checkpoint. To write faster would overshoot. */
  const rollPast = (time) =>
    waitFor('the oplog to roll over', async () => {
      await noise(1);
      await setTimeout(1000);
      return (await oldest()).greaterThan(time);
    });
  await s.orders.insertMany(notes(range(4)));
  const job = s.changes();
  await succeed(s, job);

  const loaded = await present();
  await noise(8);
  await succeed(s, job);
  await rollPast(loaded);
  expect(await succeed(s, job)).toMatchObject({ read: 0, warnings: [] });

  await s.orders.deleteOne({ _id: 0 });
  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'unheard' } });
  const changed = await present();
  await noise(10);
  await rollPast(changed);
  expect(await findings(s, job)).toMatch(/fatal: The oplog no longer reaches back/);
  const { status, json } = await s.run(s.changes({ threads: 1 }));
  expect([status, json.error]).toEqual([1, expect.stringMatching(WAYS_ON)]);
  expect(json.streams[0].watermark).toEqual(json.streams[0].previousWatermark);
  expect(await verify(s, job)).toMatchObject({ different: 1, extra: 1, pending: 0 });

  const reloaded = await succeed(s, s.changes({ incremental: { onLostHistory: 'reload' } }));
  expect(kinds(reloaded)).toEqual(['resumed changes', 'full', 'changes']);
  expect(await column(s, 'note')).toEqual(['unheard', 'new', 'new']);
});

test('an unknown token, a drop or a rename fails the run, and --full gets past it', async () => {
  const s = await replicaSet();
  await s.orders.insertMany(notes(range(4)));
  const job = s.changes({ reader: { batchSize: 1 } });
  const error = async () => (await s.run(job)).json.error;
  await succeed(s, job);

  await s.orders.updateMany({}, { $set: { note: 'later' } });
  // The server's answer to a token that is not in its oplog, as after a restore.
  const fault = await failCommand(s.mongo, s.database, { commands: ['getMore'], errorCode: 280 });
  expect(await error()).toMatch(/The oplog lacks the change[^]*--full/);
  await fault.off();

  await s.orders.rename('aside');
  expect(await error()).toMatch(/dropped or renamed[^]*--full/);
  await s.db.collection('aside').deleteOne({ _id: 0 });
  await s.db.collection('aside').rename('orders');
  expect(await error()).toMatch(/orders was renamed[^]*--full/);
  await succeed(s, job, '--full');
  expect(await ids(s)).toEqual([1, 2, 3]);

  await s.db.collection('next').insertMany(notes([1, 2]));
  await s.db.collection('next').rename('orders', { dropTarget: true });
  expect(await error()).toMatch(/not the collection that was being followed[^]*--full/);
});

test('a reload survives a kill, and still owes its deletes when too many are refused', async () => {
  const s = await replicaSet();
  const proxy = await s.proxyClickHouse();
  await s.orders.insertMany(notes(range(20)));
  const settings = {
    incremental: { onLostHistory: 'reload' },
    reader: { batchSize: 2 },
    channels: 1,
    state: EAGER,
  };
  const job = s.changes(settings);
  await succeed(s, job);
  await s.orders.drop();
  await s.orders.insertMany(notes(range(6), 'reborn'));

  await killAfter(s, proxy, job, 1);
  const { json } = await s.run(job);
  expect([kinds(json), json.error]).toEqual([
    ['resumed full', 'changes'],
    expect.stringMatching(/14 rows.*50%/),
  ]);

  expect(await succeed(s, s.changes({ ...settings, deletes: { maxShare: 1 } }))).toMatchObject({
    deleted: 14,
  });
  expect(await column(s, 'note')).toEqual(Array(6).fill('reborn'));
  expect((await succeed(s, job)).streams[0].reconciled).toBeNull();
});

test('a job moves from a cursor without a reload, whenever it is killed, and the way back is spelt out', async () => {
  const s = await replicaSet();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(20)));
  await succeed(s, s.job());
  await s.orders.deleteOne({ _id: 0 });
  await seed(s, dated(range(6, 20)));

  const job = s.changes({ reader: { batchSize: 2 }, channels: 1, state: EAGER });
  await killAfter(s, proxy, job, 1);
  // This write leaves the cursor alone, so only the token from before the kill can bring it.
  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'unstamped' } });
  const isTombstone = ({ query }) => /^INSERT[^]*SELECT/.test(query);
  proxy.on((request) => isTombstone(request) && faults.neverAnswer);
  const run = s.start(['run', job]);
  await waitFor('a tombstone', () => proxy.inserts.some(isTombstone));
  await run.kill();
  proxy.heal();

  expect(await succeed(s, job)).toMatchObject({ written: 1, deleted: 1 });
  expect(await verify(s, job)).toMatchObject({ ...NONE, compared: 25, pending: 0 });
  expect(
    await s.sql(
      'SELECT count() AS n FROM _tidemark_orders WHERE _id = 5 AND _version = (SELECT min(_version) FROM _tidemark_orders)',
    ),
  ).toEqual([{ n: 1 }]);

  const back = await s.run(s.job());
  expect([back.status, back.json.error]).toEqual([2, expect.stringMatching(/no longer follows.*state set/)]);
  await s.cli(['state', 'set', job, at(25 * 3600).toISOString()]);
  expect(await succeed(s, job)).toMatchObject({ read: 1 });
});

test('a token can be shown, set to a time, rolled back and moved', async () => {
  const s = await replicaSet();
  await s.orders.insertMany(notes([0]));
  const job = s.changes({ state: NO_COPY });
  await succeed(s, job);
  const since = (await s.db.command({ hello: 1 })).localTime.toISOString();
  await s.orders.insertMany(notes([1, 2]));
  await succeed(s, job);
  const { watermark } = await saved(s, job);
  expect((await s.cli(['state', 'show'])).stdout).toContain(`the token of ${watermark.$token.time} (`);

  writeFileSync(join(s.folder, 'export.json'), (await s.cli(['state', 'export', job])).stdout);
  await s.cli(['state', 'import', job, 'export.json', '--state', 'moved.db']);
  expect(await succeed(s, job, '--state', 'moved.db')).toMatchObject({ read: 0 });

  expect((await s.cli(['state', 'set', 'orders', '2999-01-01'])).status).toBe(2);
  await s.cli(['state', 'set', 'orders', since]);
  expect((await succeed(s, job, '--dry-run')).written).toBeGreaterThanOrEqual(2);
  await s.cli(['state', 'rollback', job]);
  expect((await saved(s, job)).watermark).toEqual(watermark);
  expect((await s.run(job, '--from', since)).json.error).toMatch(/need a cursor/);
});

test('check finds what cannot be followed', async () => {
  const s = await replicaSet();
  await s.orders.insertMany(notes([0]));
  await s.db.createCollection('view', { viewOn: 'orders', pipeline: [] });
  await s.db.createCollection('series', { timeseries: { timeField: 'time' } });
  await s.sql('CREATE TABLE orders (_id Int64) ENGINE = Log');
  const found = await findings(s, s.changes({ reader: { collections: ['*'] } }));
  expect(found.match(/fatal: (view|series) has no change stream/g)).toHaveLength(2);
  expect(found).toMatch(/fatal: The job carries deletes/);

  const actions = ['find', 'listCollections'];
  const privileges = [{ resource: { db: s.database, collection: '' }, actions }];
  await s.mongo.db('admin').command({ createRole: 'finder', privileges, roles: [] });
  await s.mongo.db('admin').command({ createUser: 'finder', pwd: 'loopback2', roles: ['finder'] });
  const limited = s.changes({ reader: { username: 'finder', password: 'loopback2' } });
  expect(await findings(s, limited)).toMatch(/fatal: .*this user may not open one/);

  const alone = await scenario();
  await alone.orders.insertMany(notes([0]));
  expect(await findings(alone, alone.job({ incremental: { changeStream: true } }))).toMatch(
    /fatal: .*standalone/,
  );
});

test('options that do not go together are mistakes', async () => {
  const s = await scenario();
  const error = async (incremental) => (await s.run(s.job({ incremental }))).json.error;
  expect(await error({ cursor: undefined, onLostHistory: 'reload' })).toMatch(
    /`incremental.cursor` is missing[^]*needs `changeStream: true`/,
  );
  expect(await error({ changeStream: true, initial: 5 })).toMatch(/cannot stand beside `changeStream`/);
});
