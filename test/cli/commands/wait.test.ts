import { expect, test } from 'vitest';
import { commandOn, on } from '../../state/copy/hosts.js';
import { cut } from '../../support/clickhouse-faults.js';
import { scenario, waitFor } from '../../support/index.js';
import { dated, range, type Scenario, seed, succeed } from '../../support/steps.js';

/** The status of a wait on a machine that has nothing but the job's file. */
const waitBriefly = async (s: Scenario, job: string, through: string, ...args: string[]) =>
  (await commandOn(s, 'dbt', 'wait', job, '--through', through, '--timeout', '1ms', ...args)).status;

/** As in the manual. */
const dashboardTime = async (s: Scenario) =>
  (
    await s.sql(
      `SELECT toString(synced_through) AS time FROM _tidemark FINAL WHERE job = 'orders' AND kind = 'job' ORDER BY written_at DESC LIMIT 1`,
    )
  )[0].time;

test('it ends once a run that was planned after the time has succeeded, through an outage and without the source', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(3)));
  const job = s.job();
  expect(await waitBriefly(s, job, '2020-01-01')).toBe(1);
  await succeed(s, job);
  expect(await waitBriefly(s, job, '2020-01-01')).toBe(0);
  const late = await commandOn(s, 'dbt', 'wait', job, '--through', 'now', '--timeout', '10ms');
  expect([late.status, late.json.error]).toEqual([1, expect.stringContaining('Still behind: orders (20')]);

  proxy.on(() => cut);
  const before = proxy.requests.length;
  const waiting = s.start(['wait', job, '--through', 'now', '--json', ...on(s, 'dbt')], {
    env: { MONGODB_URL: undefined },
  });
  await waitFor('two tries', () => proxy.requests.length > before + 1);
  proxy.heal();
  await succeed(s, job);

  const { status, json } = await waiting.done;
  expect(status).toBe(0);
  expect(new Date(`${await dashboardTime(s)}Z`).toISOString()).toBe(json.syncedThrough);
});

test('every stream counts, also one that has not run yet', async () => {
  const s = await scenario();
  for (const name of ['orders', 'users']) await seed(s, dated(range(3)), name);
  const job = s.job({ reader: { collections: ['*'] } });
  await succeed(s, job, '--stream', 'orders');

  expect(await waitBriefly(s, job, '2020-01-01')).toBe(1);
  expect(await dashboardTime(s)).toBeNull();
  expect(await waitBriefly(s, job, '2020-01-01', '--stream', 'orders')).toBe(0);
  expect(await waitBriefly(s, job, '2020-01-01', '--stream', 'carts')).toBe(2);
  await succeed(s, job, '--stream', 'users', ...on(s, 'other'));
  expect(await waitBriefly(s, job, '2020-01-01')).toBe(0);
});

test('a run that fails after its commit does not count, and neither does a backfill or a dry run', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await succeed(s, s.job());
  const now = new Date().toISOString();
  await succeed(s, s.job(), '--dry-run');
  await succeed(s, s.job(), '--from', '2024-01-01');
  const job = s.job({ writer: { postSql: 'SELECT throwIf(1)' } });
  expect((await s.run(job)).status).toBe(1);

  expect(await waitBriefly(s, job, now)).toBe(1);
});

test('it sees a follower that goes on running', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job();
  s.start(['run', job, '--follow']);
  expect((await commandOn(s, 'dbt', 'wait', job, '--through', 'now', '--timeout', '4m')).status).toBe(0);
});

test('for a job that keeps no copy, the state file answers', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job({ incremental: null });
  await succeed(s, job, ...on(s, 'dbt'));
  expect(await waitBriefly(s, job, '2020-01-01')).toBe(0);
  expect(await waitBriefly(s, job, 'yesterday')).toBe(2);
});

test("a job that was refused for another job's name does not keep that job's successes", async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await succeed(s, s.job({ writer: { table: 'copy' } }), ...on(s, 'a'));
  const reader = { filter: { note: 'new' } };
  expect((await s.run(s.job({ reader, writer: { table: 'copy' } }), ...on(s, 'dbt'))).status).toBe(2);
  expect(await waitBriefly(s, s.job({ reader, writer: { table: 'own' } }), '2020-01-01')).toBe(1);
});
