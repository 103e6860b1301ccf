import { expect, test } from 'vitest';
import { waitFor } from '../../../scripts/wait-for.js';
import { hold } from '../../support/clickhouse-faults.js';
import { scenario } from '../../support/index.js';
import { dated, EAGER, ids, range, saved, type Scenario, seed } from '../../support/steps.js';

function startSchedule(s: Scenario, ...args: string[]) {
  const child = s.start(['schedule', 'jobs', '--json', ...args]);
  const results = (job = 'orders') =>
    child.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((result) => result.job === job);
  return { ...child, results };
}

const delivered = (s: Scenario, count: number, table?: string) =>
  waitFor(`${count} rows`, async () => (await ids(s, table).catch(() => [])).length === count);

const show = async (s: Scenario, job: string) => (await s.cli(['state', 'show', job, '--json'])).json;

test('a scheduled job delivers changes across a stop and a kill of its scheduler', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  s.job({ schedule: { every: '300ms' } });

  const first = startSchedule(s);
  await delivered(s, 3);
  first.signal('SIGTERM');
  expect((await first.done).status).toBe(143);

  // A kill during any run, even an idle one, makes the next run send the lookback again. So this scheduler makes only
  // one run, and is killed after that has ended.
  s.job({ schedule: { every: '7d' } });
  await seed(s, dated([3]));
  const second = startSchedule(s);
  await waitFor('a run', () => second.results().length > 0);
  expect(await ids(s)).toEqual(range(4));
  // It ends only when its runners have let go of its output, so none is left behind.
  await second.kill();

  s.job({ schedule: { every: '300ms' } });
  await seed(s, dated([4]));
  const third = startSchedule(s);
  await waitFor('two runs', () => third.results().length >= 2);
  expect(await ids(s)).toEqual(range(5));
  expect(third.results().slice(0, 2)).toMatchObject([{ written: 1 }, { written: 0 }]);
});

test('SIGTERM checkpoints a run, and the next scheduler finishes it at once', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(10)));
  const job = s.job({ schedule: { every: '7d' }, reader: { batchSize: 2 }, channels: 1 });
  const held = hold();
  const stall = proxy.fromInsert(2, held);

  const first = startSchedule(s, '--log-level', 'debug');
  await stall.reached();
  first.signal('SIGTERM');
  await waitFor('the stop', () => first.output.stderr.includes('Stopping'));
  held.release();
  expect(await first.done).toMatchObject({ status: 143, json: { status: 'interrupted' } });
  const { read } = (await saved(s, job)).unfinished;
  expect(read).toBeGreaterThanOrEqual(4);

  const second = startSchedule(s);
  await waitFor('a run', () => second.results().length > 0);
  expect(second.results()[0]).toMatchObject({ status: 'succeeded', resumed: true });
  expect(await ids(s)).toEqual(range(10));
});

test.each([
  ['crashes', 'SIGKILL', '1h', /process died \(SIGKILL\)/],
  ['hangs', 'SIGSTOP', '8s', /took longer than 8s/],
] as const)(
  'a job that %s is reported and run again, and the other goes on',
  async (_, signal, timeout, error) => {
    const s = await scenario();
    const direct = s.env.CLICKHOUSE_URL;
    const proxy = await s.proxyClickHouse();
    await seed(s, dated(range(4)));
    const job = s.job({ schedule: { every: '7d', timeout, retry: { delay: '100ms' } }, state: EAGER });
    s.job({ schedule: { every: '500ms' }, writer: { url: direct, table: 'other' } }, 'jobs/other.yaml');
    const stall = proxy.fromInsert(1, hold());

    const scheduler = startSchedule(s);
    await stall.reached();
    process.kill((await show(s, job)).running.pid, signal);
    proxy.heal();
    await seed(s, dated([4]));
    await delivered(s, 5, 'other');
    await waitFor('a success', () => scheduler.results().some(({ status }) => status === 'succeeded'));

    expect(scheduler.results()[0]).toMatchObject({ status: 'failed', error: expect.stringMatching(error) });
    expect(scheduler.results('other').filter(({ status }) => status !== 'succeeded')).toEqual([]);
    const { runs } = (await s.cli(['runs', job, '--json'])).json;
    expect(runs.at(-1)).toMatchObject({ status: 'failed', error: expect.stringMatching(error) });
  },
);

test('a run that reaches its timeout fails with its checkpoints saved, and the next continues it', async () => {
  const s = await scenario();
  await seed(s, dated(range(60)));
  s.job({
    schedule: { every: '7d', timeout: '4s', retry: { delay: '100ms' } },
    speed: { records: 10 },
    audit: false,
  });

  const scheduler = startSchedule(s);
  await waitFor('a success', () => scheduler.results().some(({ status }) => status === 'succeeded'));

  expect(scheduler.results()[0].error).toContain('took longer than 4s');
  // Not the last run: a later timeout may fall just after the load, and leave nothing to resume.
  expect(scheduler.results().filter(({ read }) => read > 0)[1].resumed).toBe(true);
  const passes = scheduler.results().flatMap(({ streams }) => streams[0]?.passes ?? []);
  const loads = passes.filter(({ kind }) => kind === 'first');
  expect(loads.reduce((sum, { read }) => sum + read, 0)).toBe(60);
  expect(await ids(s)).toEqual(range(60));
});

test('--next prints the coming times, and a bad schedule is refused with its line', async () => {
  const s = await scenario();
  s.job({ schedule: { cron: '0 8 1 1 *', timezone: 'Asia/Shanghai' } });
  const year = new Date().getUTCFullYear();
  expect(await s.cli(['schedule', 'jobs', '--next', '2', '--json'])).toMatchObject({
    status: 0,
    json: { job: 'orders', next: [1, 2].map((ahead) => `${year + ahead}-01-01T00:00:00.000Z`) },
  });

  for (const [schedule, message] of [
    [{ cron: '*/5 * *' }, /orders.yaml:\d+: `schedule.cron` must have five fields/],
    [{ cron: '0 0 31 2 *' }, /`schedule.cron` is not a cron expression that ever fires/],
    [{ cron: '* * * * *', every: '1m' }, /takes one of `cron` and `every`/],
    [undefined, /no job to schedule in jobs/],
  ] as const) {
    s.job({ schedule });
    expect(await s.cli(['schedule', 'jobs'])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  }
});

test('a timeout that falls in an after hook does not undo the run', async () => {
  const s = await scenario();
  await seed(s, dated(range(2)));
  const hooks = { afterSuccess: { use: 'command', command: ['sleep', '100'], timeout: '17s' } };
  s.job({ schedule: { every: '7d', timeout: '8s' }, hooks });

  const scheduler = startSchedule(s);
  await waitFor('a result', () => scheduler.results().length > 0);

  expect(scheduler.results()).toMatchObject([
    { status: 'succeeded', warnings: [expect.stringContaining('did not end')] },
  ]);
});
