import { join } from 'node:path';
import { expect, test } from 'vitest';
import { faults, scenario, waitFor } from '../../support/index.js';
import { at, dated, ids, printed, range, seed, succeed } from '../../support/steps.js';

test('results go to standard output, as JSON or as a summary, and logs to standard error', async () => {
  const s = await scenario();
  await seed(s, dated([0]));
  const job = s.job();
  const { jsonLines, stderr } = await s.run(job);
  expect(jsonLines).toMatchObject([
    {
      job: 'orders',
      status: 'succeeded',
      resumed: false,
      ...{ read: 1, written: 1, unchanged: 0, filtered: 0, rejected: 0 },
      warnings: [],
      error: null,
      streams: [{ stream: 'orders', watermark: printed(at(0)) }],
    },
  ]);
  const logs = stderr.trimEnd().split('\n');
  for (const line of logs) expect(JSON.parse(line)).toMatchObject({ level: 30, job: 'orders' });

  await seed(s, dated([1]));
  const { stdout } = await s.cli(['run', job]);
  expect(stdout).toMatch(/^orders: succeeded/);
  expect(stdout).toContain('from 2023-12-31T23:58:00.000Z');
  expect(stdout).toContain('2 read, 1 written, 1 unchanged');
  expect(stdout).toContain('2024-01-01T00:00:00.000Z -> 2024-01-01T01:00:00.000Z');
  expect(stdout).toContain(join(s.folder, 'state', 'sync.db'));
});

test('the summary of several streams only counts those with nothing new', async () => {
  const s = await scenario();
  await seed(s, dated([0]), 'busy');
  await seed(s, [], 'quiet');
  const { stdout } = await s.cli(['run', s.job({ reader: { collections: ['*'] } })]);
  expect(stdout).toContain('busy ->');
  expect(stdout).not.toContain('quiet');
  expect(stdout).toContain('1 stream with nothing new');
});

test('of several jobs each prints one line, and a bad one does not stop the next', async () => {
  const s = await scenario();
  await seed(s, dated([0]));
  const { status, jsonLines } = await s.run('missing.yaml', s.job());
  expect(status).toBe(2);
  expect(jsonLines).toMatchObject([
    {
      job: 'missing',
      status: 'failed',
      read: 0,
      streams: [],
      error: expect.stringContaining('missing.yaml'),
    },
    { job: 'orders', status: 'succeeded' },
  ]);
});

test('bad usage exits 2, with a JSON line if one was asked for', async () => {
  const s = await scenario();
  for (const args of [['run'], ['run', 'a.yaml', '--full', '--from', '1'], ['run', 'a.yaml', '-p', 'x']]) {
    expect(await s.cli([...args, '--json'])).toMatchObject({
      status: 2,
      jsonLines: [{ status: 'failed', error: expect.any(String) }],
    });
  }
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)('%s ends a run with %i, and its checkpoint is saved', async (signal, status) => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(6)));
  const job = s.job({ reader: { batchSize: 2 }, state: { checkpointInterval: '1h' } });
  const hold = faults.hold();
  const insert = proxy.onInsert(2, hold);
  const run = s.start(['run', job, '--json']);
  await insert.reached();
  run.signal(signal);
  await waitFor('the notice', () => run.output.stderr.includes('Stopping'));
  hold.release();

  expect(await run.done).toMatchObject({ status, json: { status: 'interrupted', written: 4 } });
  expect((await succeed(s, job)).streams[0].passes[0]).toMatchObject({ resumed: true, read: 2 });
  expect(await ids(s)).toEqual(range(6));
});
