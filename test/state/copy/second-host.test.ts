import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { clockOffBy } from '../../engine/orders.js';
import { hold } from '../../support/clickhouse-faults.js';
import { isAboutState } from '../../support/clickhouse-proxy.js';
import { scenario, waitFor } from '../../support/index.js';
import { at, column, dated, ids, range, seed, succeed } from '../../support/steps.js';
import { commandOn, on, QUICK, resultOn } from './hosts.js';

/** Host a is in the middle of a run, with its first insert held back. */
async function running(settings = {}, { isFirstLoad = true } = {}) {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(5)));
  const job = s.job({ audit: false, ...settings });
  if (!isFirstLoad) {
    await succeed(s, job, ...on(s, 'a'));
    await s.orders.updateOne({ _id: 4 }, { $set: { note: 'read by a' } });
  }
  const held = hold();
  const insert = proxy.onInsert(1, held);
  const first = s.start(['run', job, '--json', ...on(s, 'a')]);
  return { s, job, first, insert: await insert.reached(), release: held.release };
}

test.each([true, false])(
  'a second host exits 3 and names the holder, or stands by (first load: %s)',
  async (isFirstLoad) => {
    const { s, job, first, release } = await running({}, { isFirstLoad });
    for (const [command, ...args] of [['run'], ['state reset', '--yes'], ['verify', '--repair']]) {
      const { status, json } = await commandOn(s, 'b', command!, job, ...args);
      expect([status, json.error]).toEqual([
        3,
        expect.stringContaining(`process ${first.pid} on ${hostname()}`),
      ]);
    }
    expect((await resultOn(s, 'b', 'state show', job)).running).toMatchObject({ pid: first.pid });

    expect((await commandOn(s, 'b', 'cancel', job)).json.error).toContain(`process ${first.pid}`);

    const second = s.start(['run', job, '--json', '--wait', ...on(s, 'b')]);
    await waitFor('the second host to stand by', () => second.output.stderr.includes('Standing by'));
    release();
    expect((await first.done).status).toBe(0);
    expect((await second.done).json).toMatchObject({ status: 'succeeded', written: 0 });
    expect((await resultOn(s, 'c', 'state show', job)).running).toBeNull();
  },
);

test('a holder that has died on this machine is replaced at once, also with another state file', async () => {
  const { s, job, first } = await running();
  await first.kill();
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ resumed: true });
  expect(await ids(s)).toEqual(range(5));
});

test('a host whose clock is behind takes over from a frozen one, whose rows lose when it wakes', async () => {
  const { s, job, first, insert, release } = await running({ state: QUICK }, { isFirstLoad: false });
  first.signal('SIGSTOP');
  await s.orders.updateOne({ _id: 4 }, { $set: { note: 'read by b' } });

  const second = await s.cli(['run', job, '--json', '--wait', ...on(s, 'b')], clockOffBy(-1));
  expect(second.json).toMatchObject({ status: 'succeeded', written: 1 });
  release();
  first.signal('SIGCONT');
  await first.done;
  expect(insert.status).toBe(200);
  expect((await column(s, 'note'))[4]).toBe('read by b');

  await s.orders.updateOne({ _id: 4 }, { $set: { note: 'read by a' } });
  await succeed(s, job, ...on(s, 'a'));
  expect((await column(s, 'note'))[4]).toBe('read by a');
});

test('of two hosts that both pass the check for a holder, the later claim starts again from the other', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(5)));
  const job = s.job({ audit: false });
  await succeed(s, job, ...on(s, 'a'));
  const setNote = (note: string) => s.orders.updateOne({ _id: 4 }, { $set: { note } });
  await setNote('read by b');

  // Host b has found no holder, and its claim is on its way while host a makes a whole run.
  const claim = hold();
  let isClaimHeld = false;
  proxy.on(
    (request) =>
      !isClaimHeld &&
      isAboutState(request) &&
      request.query.startsWith('INSERT') &&
      (isClaimHeld = true) &&
      claim,
  );
  const second = s.start(['run', job, '--json', ...on(s, 'b')]);
  await waitFor('the claim', () => isClaimHeld);
  await setNote('read by a');
  await succeed(s, job, ...on(s, 'a'));
  await setNote('latest');
  claim.release();

  expect(await second.done).toMatchObject({ status: 0, stderr: expect.stringContaining('has given way') });
  expect((await column(s, 'note'))[4]).toBe('latest');
  await setNote('read by a');
  await succeed(s, job, ...on(s, 'a'));
  expect((await column(s, 'note'))[4]).toBe('read by a');
});

test('hosts that start together leave the table right, and at least one of them runs', async () => {
  const s = await scenario();
  await seed(s, dated(range(30), at));
  const job = s.job({ audit: false, reader: { batchSize: 5 } });
  for (const round of range(3)) {
    await s.orders.updateMany({}, { $set: { note: `round ${round}` } });
    const runs = await Promise.all(['a', 'b', 'c'].map((host) => s.start(['run', job, ...on(s, host)]).done));
    expect(runs.filter(({ status }) => status !== 0 && status !== 3)).toEqual([]);
    expect(runs.map(({ status }) => status)).toContain(0);
    expect(await column(s, 'note')).toEqual(range(30).map(() => `round ${round}`));
  }
});

test('a quiet follower holds the job, and a scheduler takes over when it has stopped responding', async () => {
  const s = await scenario();
  await seed(s, dated(range(5)));
  const job = s.job({ schedule: { every: '1h' }, state: { lockTimeout: '6s' } });
  await succeed(s, job, ...on(s, 'a'));
  const follower = s.start(['run', job, '--follow', '--json', ...on(s, 'a')]);
  await waitFor('the follower', () => follower.output.stderr.includes('Following'));
  const scheduler = s.start(['schedule', job, ...on(s, 'b')]);
  await waitFor('the scheduler to stand by', () =>
    (scheduler.output.stderr + scheduler.output.stdout).includes('Standing by'),
  );

  follower.signal('SIGSTOP');
  await s.orders.insertMany(dated([5]));
  await waitFor('the takeover', async () => (await ids(s)).length === 6);
  scheduler.signal('SIGTERM');
  await scheduler.done;
});
