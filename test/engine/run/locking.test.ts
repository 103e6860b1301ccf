import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitFor } from '../../support/index.js';
import { clockOffBy, hour, ordersScenario } from '../orders.js';

test('while a job runs, another run exits with 3, no command changes its state, and --wait queues', async () => {
  const s = await ordersScenario(4);
  const first = await s.heldAt(2);
  const exported = join(s.folder, 'export.json');
  expect((await s.sync('state export', '-o', exported)).status).toBe(0);
  const before = (await s.sync('state show')).json;
  expect(before).toMatchObject({ running: { pid: first.pid }, lastRun: { status: 'running' } });

  const refused = await Promise.all([
    s.sync('run'),
    s.sync('state reset', '--yes'),
    s.sync('state set', '2026-01-01'),
    s.sync('state rollback'),
    s.sync('state import', exported),
    s.sync('rejects retry'),
    s.sync('rejects dismiss'),
  ]);
  for (const { status, json } of refused) {
    expect(status).toBe(3);
    expect(json.error).toContain(`process ${first.pid}`);
  }
  expect(await s.shown()).toEqual(before.streams[0]);

  const queued = s.start(['run', s.file, '--json', '--wait']);
  await waitFor('the second run to queue', () => queued.output.stderr.includes('Waiting for it'));
  first.release();
  expect((await first.done).json).toMatchObject({ status: 'succeeded', written: 4 });
  expect((await queued.done).json).toMatchObject({ status: 'succeeded', resumed: false, written: 0 });
});

test('a frozen run that wakes after its successor changes neither the state nor the winning rows', async () => {
  const s = await ordersScenario(6, { state: { checkpointInterval: '0s', lockTimeout: '2d' } });
  const frozen = await s.heldAt(2);
  frozen.signal('SIGSTOP');
  await s.put(3, 33, hour(7));
  const runAfter = (days: number) => s.cli(['run', s.file, '--json'], clockOffBy(days));

  expect((await runAfter(1)).status).toBe(3);
  expect((await runAfter(3)).json).toMatchObject({ status: 'succeeded', resumed: true });
  const { revision } = await s.shown();
  frozen.release();
  frozen.signal('SIGCONT');

  const { status, json } = await frozen.done;
  expect(status).toBe(1);
  expect(json.error).toContain('took job orders over');
  expect((await s.shown()).revision).toBe(revision);
  await s.expectCopied();
});

test('several jobs create and share one state file at once', async () => {
  const s = await ordersScenario(20);
  const names = ['a', 'b', 'c', 'd'];
  const files = names.map((table) => s.jobWith({ writer: { table } }, `jobs/${table}.yaml`));

  const runs = await Promise.all(files.map((file) => s.run(file)));

  for (const { json } of runs) expect(json).toMatchObject({ error: null, written: 20, state: s.stateFile });
  expect((await s.cli(['state', 'show', '--json'])).jsonLines.map(({ job }) => job)).toEqual(names);
});
