import { expect, test } from 'vitest';
import { faults, waitFor } from '../../support/index.js';
import { ordersScenario } from '../orders.js';

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)(
  '%s finishes the batch in flight, saves a checkpoint and exits with %i',
  async (signal, status) => {
    const s = await ordersScenario(7, { state: { checkpointInterval: '1h' } });
    const run = await s.heldAt(2);
    run.signal(signal);
    await run.logged('Stopping');
    run.release();

    expect(await run.done).toMatchObject({ status, json: { status: 'interrupted', written: 4 } });
    expect((await s.sync('run')).json).toMatchObject({ status: 'succeeded', resumed: true, written: 3 });
    await s.expectCopied();
  },
);

test('a second signal does not wait for the batch in flight', async () => {
  const s = await ordersScenario(4, { retry: { timeout: '1h' } });
  const run = await s.heldAt(2);
  run.signal('SIGTERM');
  await run.logged('Stopping');
  run.signal('SIGTERM');

  expect((await run.done).status).toBe(143);
  expect(await s.ids()).toEqual([1, 2]);
});

test('a signal ends the pause before a retry', async () => {
  const s = await ordersScenario(2, { retry: { delay: '1h', maxDelay: '1h' } });
  s.proxy.onInsert(1, faults.cut);
  const run = s.start(['run', s.file, '--json']);
  await waitFor('the pause', () => run.output.stderr.includes('Trying again'));
  run.signal('SIGINT');

  expect(await run.done).toMatchObject({ status: 130, json: { status: 'interrupted', written: 0 } });
});
