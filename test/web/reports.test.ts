import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/paths.js';
import { clockOffBy } from '../engine/orders.js';
import { faults, scenario, waitFor } from '../support/index.js';
import { at, dated, printed, range, seed, succeed } from '../support/steps.js';
import { OFTEN, ONCE, served, STRICT } from './served.js';

const ORDERS = '{sync_job="orders",stream="orders"}';

test('a quiet collection is fresh although its watermark is old, and a run is counted', async () => {
  const s = await scenario();
  await seed(s, [
    ...dated([1, 2]).map((order) => ({ ...order, amount: 1 })),
    { ...dated([3])[0], amount: 300 },
  ]);
  (await s.proxyClickHouse()).onInsert(1, faults.cut);
  s.job({ schedule: ONCE, writer: STRICT, errorLimit: { records: 1 } });
  const before = Date.now();
  const { until, metrics } = await served(s);

  const job = await until('orders', 'warning');
  expect(job.streams).toMatchObject([{ watermark: printed(at(3 * 3600)), rejects: { unresolved: 1 } }]);
  expect(job.runs).toMatchObject([{ status: 'succeeded', read: 3, written: 2, rejected: 1 }]);
  expect(job.rejects).toMatchObject([{ key: { _id: 3 }, field: 'amount', blocking: false }]);

  await waitFor('the count', async () => (await metrics())['tidemark_bytes_total{sync_job="orders"}'] > 0);
  const values = await metrics();
  expect(values).toMatchObject({
    'tidemark_runs_total{sync_job="orders",status="succeeded"}': 1,
    'tidemark_runs_total{sync_job="orders",status="failed"}': 0,
    'tidemark_documents_total{sync_job="orders",outcome="written"}': 2,
    'tidemark_documents_total{sync_job="orders",outcome="rejected"}': 1,
    'tidemark_retries_total{sync_job="orders"}': 1,
    'tidemark_run_duration_seconds_count{sync_job="orders"}': 1,
    'tidemark_job_health{sync_job="orders",health="warning"}': 1,
    'tidemark_job_health{sync_job="orders",health="healthy"}': 0,
    [`tidemark_stream_unresolved_rejects${ORDERS}`]: 1,
    [`tidemark_stream_synced_through_timestamp_seconds${ORDERS}`]: Date.parse(job.syncedThrough) / 1000,
  });
  expect(values[`tidemark_stream_freshness_seconds${ORDERS}`]).toBeLessThan((Date.now() - before) / 1000);
  expect(values[`tidemark_stream_watermark_age_seconds${ORDERS}`]).toBeGreaterThan(365 * 86_400);

  const documented = readFileSync(join(ROOT, 'docs/monitoring.md'), 'utf8').match(/tidemark_\w+/g);
  const exposed = Object.keys(values).flatMap(
    (series) => /^tidemark_\w+/.exec(series)?.[0].replace(/_(bucket|sum|count)$/, '') ?? [],
  );
  expect(new Set(documented)).toEqual(new Set(exposed));
});

test("the audit's repairs are counted, and a stream that was never verified does not look so", async () => {
  const s = await scenario();
  await seed(s, dated(range(30)));
  await seed(s, dated([1]), 'log_small');
  await seed(s, dated(range(12_000)), 'log_large');
  await succeed(s, s.job({ schedule: ONCE }));
  s.job({ schedule: ONCE, reader: { collections: ['log_*'] } }, 'jobs/logs.yaml');
  s.job({ schedule: ONCE, audit: false, writer: { table: 'off' } }, 'jobs/off.yaml');
  await s.orders.updateMany({ _id: { $in: [1, 2] } }, { $set: { updateDate: at(-1) } });
  await s.orders.deleteOne({ _id: 3 });
  const { until, metrics, scheduler } = await served(s, clockOffBy(0.01));
  await waitFor('three runs', () => scheduler.output.stdout.match(/succeeded/g)?.length === 3);
  expect(scheduler.output.stdout).toMatch(/orders: .*; audit: \d+ compared, 2 repaired, 1 deleted/);

  const [orders, logs, off] = await Promise.all(
    ['orders', 'logs', 'off'].map((job) => until(job, 'healthy')),
  );
  expect(orders.runs[0].audit).toMatchObject({ repaired: 2, deleted: 1 });
  expect(orders.streams).toMatchObject([{ audited: true, verifiedThrough: orders.verifiedThrough }]);
  expect(logs).toMatchObject({
    verifiedThrough: null,
    streams: [
      { stream: 'log_large', audited: true, verifiedThrough: null },
      { stream: 'log_small', verifiedThrough: expect.any(String) },
    ],
  });
  expect(off).toMatchObject({ verifiedThrough: null, streams: [{ audited: false }] });

  const values = await metrics();
  const gauge = 'tidemark_stream_verified_through_timestamp_seconds';
  expect(values).toMatchObject({
    'tidemark_audit_compared_total{sync_job="orders"}': orders.runs[0].audit.compared,
    'tidemark_audit_repaired_total{sync_job="orders"}': 2,
    'tidemark_audit_deleted_total{sync_job="orders"}': 1,
    'tidemark_documents_total{sync_job="orders",outcome="written"}': 0,
    [`${gauge}${ORDERS}`]: Date.parse(orders.verifiedThrough) / 1000,
    [`${gauge}{sync_job="logs",stream="log_large"}`]: 0,
  });
  expect(Object.keys(values)).not.toContain(`${gauge}{sync_job="off",stream="orders"}`);
});

test('what another process does shows at once, and a removed job leaves no series', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const orders = s.job({ schedule: ONCE });
  const other = s.job({ schedule: ONCE, writer: { table: 'other' } }, 'jobs/other.yaml');
  const { until, metrics, api, ask } = await served(s);
  const first = await until('orders', 'healthy');
  await until('other', 'healthy');

  await s.run(orders);
  expect((await api('/orders')).syncedThrough > first.syncedThrough).toBe(true);
  await s.cli(['pause', other, '--reason', 'moving the table']);
  expect((await api()).jobs).toMatchObject([
    { job: 'other', health: 'paused', reason: 'moving the table' },
    { job: 'orders', health: 'healthy' },
  ]);

  // The scheduler counts a run when its process reports, which is after the job has become healthy.
  const successes = async () => (await metrics())['tidemark_runs_total{sync_job="other",status="succeeded"}'];
  await waitFor('the count', successes);
  expect(await successes()).toBe(1);
  rmSync(other);
  await waitFor('the job to go', async () => (await api()).jobs.length === 1);
  const { body } = await ask('/metrics');
  expect(body).toContain('sync_job="orders"');
  expect(body).not.toContain('"other"');
});

test('a collection that was dropped no longer counts for freshness', async () => {
  const s = await scenario();
  for (const name of ['log_1', 'log_2']) await seed(s, dated([1]), name);
  s.job({ schedule: OFTEN, reader: { collections: ['log_*'] } });
  const { until, api, ask } = await served(s);
  await until('orders', 'healthy');

  await s.db.collection('log_1').drop();
  const job = await waitFor('the stream to retire', async () =>
    (await api()).jobs.find(({ streams }) => streams[0].retired),
  );
  expect(job.syncedThrough).toBe(job.streams[1].syncedThrough);
  expect(job.verifiedThrough).toBe(job.streams[1].verifiedThrough);
  expect((await ask('/metrics')).body).not.toContain('log_1');
});

test('unreadable state and broken files are reported, and hide no other job', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = (name) =>
    s.job({ schedule: ONCE, writer: { table: name }, state: { path: `../${name}.db` } }, `jobs/${name}.yaml`);
  const [, edited] = ['damaged', 'edited', 'fine', 'garbage'].map(job);
  writeFileSync(join(s.folder, 'garbage.db'), 'This is not a database. '.repeat(100));
  const { until, api, metrics } = await served(s);
  for (const name of ['damaged', 'edited', 'fine']) await until(name, 'healthy');

  new Sqlite(join(s.folder, 'damaged.db')).exec('DROP TABLE rejects').close();
  writeFileSync(edited, 'reader: [');
  expect((await until('damaged', 'unreadable')).reason).toContain('damaged.db');
  expect((await until('edited', 'warning')).notices).toEqual([expect.stringContaining('edited.yaml')]);

  const { jobs, problems } = await api();
  expect(jobs.map((each) => each.job)).toEqual(['damaged', 'edited', 'fine']);
  expect(problems).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('garbage.db') }),
  );
  expect(await metrics()).toMatchObject({
    tidemark_broken_job_files: 2,
    'tidemark_job_health{sync_job="damaged",health="unreadable"}': 1,
    'tidemark_stream_freshness_seconds{sync_job="fine",stream="orders"}': expect.any(Number),
  });
});

test('no password appears, even where a document or an operator repeats it, and no whole document', async () => {
  const password = 'hunter2-Zq';
  const s = await scenario({ clickhouse: { users: { loader: { password } } } });
  s.env.CLICKHOUSE_URL = Object.assign(new URL(s.env.CLICKHOUSE_URL), { username: 'loader', password }).href;
  await seed(s, [{ _id: password, amount: password, diary: 'private', updateDate: at(0) }]);
  const job = s.job({ schedule: ONCE, writer: STRICT });
  writeFileSync(join(s.folder, 'jobs/broken.yaml'), `extends: ${password}.yaml`);
  const { until, ask, api } = await served(s);
  await until('orders', 'failing');
  await s.cli(['pause', job, '--reason', `replacing ${password}`]);

  expect(await api('/orders')).toMatchObject({
    reason: 'replacing ***',
    rejects: [{ key: { _id: '***' }, reason: 'a value of type string does not fit UInt8', blocking: true }],
  });
  expect((await s.cli(['rejects', 'list', job, '--json'])).json.rejects[0].reason).toContain('***');
  expect((await api()).problems).toMatchObject([{ message: expect.stringContaining('***.yaml') }]);
  for (const path of ['/metrics', '/api/jobs', '/api/jobs/orders'])
    expect((await ask(path)).body).not.toMatch(/hunter2|private/);
});
