import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fakeTime } from './fake-time.js';

test('an edit applies to the next run, and a broken one keeps the version before it', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  const file = time.job({ every: '1h' }, 'orders', { channels: 1 });
  const scheduler = time.scheduler();
  await time.passTo('2026-01-01T00:00:00Z', scheduler, 1);

  time.job({ cron: '5 * * * *' }, 'orders', { channels: 20 });
  await time.passTo('2026-01-01T00:10:00Z', scheduler, 60_000);
  time.job(undefined, 'orders', { channels: 3, shedule: { every: '1m' } });
  await time.passTo('2026-01-01T01:10:00Z', scheduler, 60_000);

  expect(time.started.map(({ at, channels }) => [at.slice(11, 16), channels])).toEqual([
    ['00:00', 1],
    ['00:05', 20],
    ['01:05', 20],
  ]);
  expect(scheduler.problems()).toEqual([
    { file, job: 'orders', message: expect.stringContaining('did you mean `schedule`') },
  ]);
  expect(time.logs.filter((line) => line.includes('goes on as it was'))).toHaveLength(1);

  time.job({ every: '1h' });
  await scheduler.poll();
  expect(scheduler.problems()).toEqual([]);
});

test('files may come and go, and one that others extend is watched but is no job', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  const base = join(time.folder, 'base.yaml');
  writeFileSync(base, 'schedule: { every: 1h }');
  const first = time.job(undefined, 'first', { extends: 'base.yaml' });
  time.job(undefined, 'by-hand');
  const scheduler = time.scheduler();
  const scheduled = async () => {
    await scheduler.poll();
    return (await scheduler.scheduledJobs()).map(({ job, schedule }) => `${job} ${schedule}`);
  };
  expect(await scheduled()).toEqual(['first every 1h']);

  writeFileSync(base, 'schedule: { every: 30s }');
  expect(await scheduled()).toEqual(['first every 30s']);

  time.job(undefined, 'second', { extends: 'base.yaml' });
  rmSync(first);
  expect(await scheduled()).toEqual(['second every 30s']);
  expect(scheduler.problems()).toEqual([]);
});

test("a new file cannot take a scheduled job's name", async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  const file = time.job({ every: '1h' });
  const scheduler = time.scheduler();
  await scheduler.poll();

  const copy = time.job({ every: '1m' }, 'copy', { name: 'orders' });
  await scheduler.poll();

  expect(await scheduler.scheduledJobs()).toMatchObject([{ file }]);
  expect(scheduler.problems()).toMatchObject([{ file: copy, job: null }]);
});

test('a state file that cannot be used is reported once, and tried again', async () => {
  const time = fakeTime('2026-01-01T00:00:00Z');
  time.job({ every: '1h' });
  writeFileSync(time.state, 'This is no database, and it is long enough to show that.');
  const scheduler = time.scheduler();

  await time.passTo('2026-01-01T00:00:03Z', scheduler, 1000);
  expect(time.logs.filter((line) => line.includes('Cannot use the state file'))).toHaveLength(1);
  expect(scheduler.problems()).toHaveLength(1);

  rmSync(time.state);
  await scheduler.poll();
  expect(time.started).toHaveLength(1);
  expect(scheduler.problems()).toEqual([]);
});
