import { expect, test } from 'vitest';
import { waitFor } from '../../../scripts/wait-for.js';
import { scenario } from '../../support/index.js';
import { dated, EAGER, ids, range, saved, seed, succeed } from '../../support/steps.js';

test('a pause is shown, stops unattended runs only, and ends with resume', async () => {
  const s = await scenario();
  await seed(s, dated(range(2)));
  const job = s.job();

  const { json } = await s.cli(['pause', job, '--for', '2h', '--reason', 'fixing totals', '--json']);
  expect(Date.parse(json.paused.until) - Date.parse(json.paused.since)).toBe(7_200_000);
  for (const command of [['state', 'show'], ['runs']])
    expect((await s.cli([...command, 'orders'])).stdout).toMatch(/paused.*fixing totals/);

  expect(await s.run(job, '--unless-paused')).toMatchObject({ status: 3, json: { read: 0 } });
  expect(await s.run(job)).toMatchObject({ status: 0, stderr: expect.stringContaining('fixing totals') });

  expect((await s.cli(['resume', 'orders', '--json'])).json.wasPaused).toBe(true);
  await succeed(s, job, '--unless-paused');
  expect((await s.cli(['pause', 'order'])).stderr).toContain('Did you mean orders?');
  expect((await s.cli(['pause', 'orders', '--for', '2'])).status).toBe(2);
});

test('cancel stops the run in progress at a checkpoint, and no later one', async () => {
  const s = await scenario();
  await seed(s, dated(range(1000)));
  const job = s.job({ speed: { records: 4 }, state: EAGER });
  const run = s.start(['run', job, '--json']);
  await waitFor('a checkpoint', async () => (await saved(s, job))?.unfinished?.read > 0);

  expect(await s.cli(['cancel', job, '--json'])).toMatchObject({ status: 0, json: { wasRunning: true } });

  expect((await s.cli(['state', 'show', job, '--json'])).json.running).toBeNull();
  expect(await run.done).toMatchObject({ status: 1, json: { status: 'interrupted', cancelled: true } });
  expect((await s.cli(['cancel', job, '--json'])).json.wasRunning).toBe(false);
  expect(await succeed(s, s.job({ speed: { records: 1000 } }))).toMatchObject({ resumed: true });
  expect(await ids(s)).toEqual(range(1000));
});

test('--max-age goes by the last successful run, however old the watermark is', async () => {
  const s = await scenario();
  await seed(s, dated(range(2)));
  const job = s.job();
  const show = (...args: string[]) => s.cli(['state', 'show', '--json', '--max-age', ...args]);

  expect((await show('1h')).status).toBe(1);
  expect(await show('1h', job)).toMatchObject({ status: 1, json: { fresh: false } });
  await succeed(s, job);

  expect(await show('1h', job)).toMatchObject({ status: 0, json: { fresh: true } });
  expect(await show('1ms')).toMatchObject({ status: 1, stderr: expect.stringContaining('orders is') });
});

test('--max-age counts a stream that has never run, and not one that is gone', async () => {
  const s = await scenario();
  for (const name of ['a', 'b']) await seed(s, dated(range(2)), name);
  const job = s.job({ reader: { collections: ['*'] } });
  await succeed(s, job);
  await s.cli(['state', 'reset', job, '--stream', 'b', '--yes']);
  await s.db.dropCollection('b');
  await succeed(s, job);
  expect(await s.cli(['state', 'show', job, '--max-age', '1h'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('b (no longer read)'),
  });

  await s.db.collection('c').insertOne({ updatedate: new Date() });
  expect((await s.run(job)).status).toBe(1);
  expect(await s.cli(['state', 'show', job, '--max-age', '1h'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('c has never been synced'),
  });
});
