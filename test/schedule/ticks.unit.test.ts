import { expect, onTestFinished, test } from 'vitest';
import { store as stores } from '../../plugins/sqlite-state/index.js';
import { setPause } from '../../src/state/store/job-values.js';
import { fakeTime } from './fake-time.js';

const MINUTE = 60_000;
const FAILED = { status: 'failed', error: 'It broke.', errorKind: 'permanent' } as const;

async function openStore(state: string) {
  const store = await stores.open(state, { create: true });
  onTestFinished(() => store.close());
  return store;
}

test('a half-hourly job fires every 30 real minutes while the clocks go back', async () => {
  const time = fakeTime('2024-04-06T14:10:00Z');
  time.job({ cron: '*/30 * * * *', timezone: 'Australia/Melbourne' });

  await time.passTo('2024-04-06T18:00:00Z', time.scheduler(), MINUTE);

  expect(time.times().map((at) => at.slice(11, 16))).toEqual([
    '14:30',
    '15:00',
    '15:30',
    '16:00',
    '16:30',
    '17:00',
    '17:30',
    '18:00',
  ]);
});

test.each([
  ['is skipped', '30 2 * * *', '2026-03', ['07T07:30', '08T07:30', '09T06:30']],
  ['comes twice', '30 1 * * *', '2026-11', ['01T05:30', '02T06:30', '03T06:30']],
])('a daily time that %s fires once on that day, with no spin', async (_, cron, month, expected) => {
  const time = fakeTime(`${month}-${expected[0]!.slice(0, 2)}T00:00:00Z`);
  time.job({ cron, timezone: 'America/New_York' });

  const waits = await time.passTo(
    `${month}-${expected[2]!.slice(0, 2)}T23:00:00Z`,
    time.scheduler(),
    10 * MINUTE,
  );

  expect(time.times()).toEqual(expected.map((at) => `${month}-${at}:00Z`));
  expect(Math.min(...waits)).toBeGreaterThan(0);
});

test('a tick that is caught up within the repeated hour does not fire in it again', async () => {
  const time = fakeTime('2026-11-01T05:00:00Z');
  time.job({ cron: '30 1 * * *', timezone: 'America/New_York' });
  await time.scheduler().poll();

  const restarted = time.scheduler();
  await time.at('2026-11-01T06:10:00Z', restarted);
  await time.passTo('2026-11-01T12:00:00Z', restarted, 10 * MINUTE);

  expect(time.times()).toEqual(['2026-11-01T06:10:00Z']);
});

test('ticks that pass while no scheduler runs become one run', async () => {
  const time = fakeTime('2026-01-01T00:01:00Z');
  time.job({ cron: '*/5 * * * *' });
  await time.scheduler().poll();

  const restarted = time.scheduler();
  await time.at('2026-01-01T00:17:00Z', restarted);
  await time.passTo('2026-01-01T00:21:00Z', restarted, MINUTE);

  expect(time.times()).toEqual(['2026-01-01T00:17:00Z', '2026-01-01T00:20:00Z']);
});

test('a run that outlasts three ticks is followed by one, and never overlapped', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1m' });
  const scheduler = time.scheduler();

  for (const minute of [0, 1, 2, 3]) await time.at(`2026-01-01T00:0${minute}:10Z`, scheduler);
  expect(time.started).toHaveLength(1);
  await time.finish();
  await time.passTo('2026-01-01T00:04:00Z', scheduler, 10_000);

  expect(time.times().map((at) => at.slice(14, 19))).toEqual(['00:10', '03:10', '04:00']);
});

test('a monthly job fires on time, and no wait is too long for a timer', async () => {
  const time = fakeTime('2026-01-01T00:00:01Z');
  time.job({ cron: '0 0 1 * *' });
  const scheduler = time.scheduler();

  expect(await scheduler.poll()).toBeLessThan(2 ** 31);
  expect(await time.at('2026-01-31T23:59:59.750Z', scheduler)).toBe(250);
  expect(time.started).toEqual([]);
  await time.at('2026-02-01T00:00:00Z', scheduler);

  expect(time.times()).toEqual(['2026-02-01T00:00:00Z']);
});

test('a cron expression may have seconds', async () => {
  const time = fakeTime('2026-01-01T00:00:01Z');
  time.job({ cron: '*/20 * * * * *' });

  await time.passTo('2026-01-01T00:01:00Z', time.scheduler(), 1000);

  expect(time.times().map((at) => at.slice(14, 19))).toEqual(['00:20', '00:40', '01:00']);
});

test('of two schedulers on one state file, one gets each tick', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1m' });
  const both = [time.scheduler(), time.scheduler()];

  for (const minute of [0, 1, 2]) {
    await Promise.all(both.map((one) => time.at(`2026-01-01T00:0${minute}:00Z`, one)));
    await time.finish();
  }

  expect(time.times().map((at) => at.slice(14, 19))).toEqual(['00:00', '01:00', '02:00']);
});

test('a tick waits while another process holds the job', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1h' });
  const scheduler = time.scheduler();
  const lease = await (await openStore(time.state)).lock('orders', MINUTE);

  await scheduler.poll();
  await lease.release();
  await time.at('2026-01-01T00:07:00Z', scheduler);

  expect(time.times()).toEqual(['2026-01-01T00:07:00Z']);
});

test('a run whose scheduler died is made again, without waiting for the next tick', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1d' });
  await time.scheduler().poll();

  await time.at('2026-01-01T00:01:00Z', time.scheduler());

  expect(time.started).toHaveLength(2);
});

test('a failed run is retried after pauses that double up to the cap, until one succeeds', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1d', retry: { delay: '10s', maxDelay: '40s' } });
  const scheduler = time.scheduler();

  await time.passTo('2026-01-01T00:03:00Z', scheduler, 1000, FAILED);
  const starts = time.times().map(Date.parse);
  expect(await scheduler.scheduledJobs()).toMatchObject([{ failures: starts.length, error: 'It broke.' }]);
  [10, 20, 40, 40, 40].forEach((most, index) => {
    const pause = (starts[index + 1]! - starts[index]!) / 1000;
    expect(pause).toBeGreaterThanOrEqual(most / 2);
    expect(pause).toBeLessThanOrEqual(most);
  });

  await time.passTo('2026-01-01T01:00:00Z', scheduler, MINUTE);
  expect(time.started).toHaveLength(starts.length + 1);
  expect(await scheduler.scheduledJobs()).toMatchObject([{ failures: 0, error: null }]);
});

test.each([
  ['after its last attempt', FAILED, 3],
  ['once it is cancelled', { status: 'interrupted', cancelled: true } as const, 1],
])('%s, a run waits for the next tick', async (_, outcome, runs) => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1h', retry: { attempts: 3 } });

  await time.passTo('2026-01-01T01:00:00Z', time.scheduler(), MINUTE, outcome);

  expect(time.started).toHaveLength(runs + 1);
  expect(time.times().at(-1)).toBe('2026-01-01T01:00:00Z');
});

test('jobs over the limit wait, and the longest overdue goes first', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  for (const name of ['a', 'b', 'c']) time.job({ every: '1s' }, name);
  const scheduler = time.scheduler(2);

  await time.at('2026-01-01T00:00:00Z', scheduler);
  await time.at('2026-01-01T00:00:05Z', scheduler);
  expect(time.started).toHaveLength(2);
  await time.finish();
  await scheduler.poll();

  expect(time.started.map(({ job }) => job)).toEqual(['a', 'b', 'c', 'a']);
});

test('a pause holds the ticks back, and one run follows when it ends', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '10m' });
  const pause = { since: '2026-01-01T00:00:00Z', until: '2026-01-01T00:35:00Z', reason: null };
  await setPause(await openStore(time.state), 'orders', pause);

  await time.passTo('2026-01-01T00:40:00Z', time.scheduler(), MINUTE);

  expect(time.times()).toEqual(['2026-01-01T00:35:00Z', '2026-01-01T00:40:00Z']);
});

test('a clock that steps back a little repeats no tick, and one that steps back a day stalls nothing', async () => {
  const time = fakeTime('2026-01-02T00:59:00Z');
  time.job({ cron: '0 * * * *' });
  const scheduler = time.scheduler();
  await time.passTo('2026-01-02T01:00:00Z', scheduler, MINUTE);

  await time.at('2026-01-02T00:59:50Z', scheduler);
  await time.passTo('2026-01-02T01:01:00Z', scheduler, 10_000);
  await time.at('2026-01-01T01:30:00Z', scheduler);
  await time.passTo('2026-01-01T02:00:00Z', scheduler, MINUTE);

  expect(time.times()).toEqual(['2026-01-02T01:00:00Z', '2026-01-01T02:00:00Z']);
});

test('a second scheduler leaves a claimed run alone, also before that has taken the lock', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '5s', retry: { delay: '1s' } });
  const both = [time.scheduler(), time.scheduler()];

  for (let second = 10; second < 60; second++)
    for (const one of both) await time.at(`2026-01-01T00:00:${second}Z`, one);

  expect(time.started).toHaveLength(1);
});
