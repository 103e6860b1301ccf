import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { store as plugin } from '../../../plugins/sqlite-state/index.js';
import type { StreamCommit, RejectStatus, RevisionReason } from '../../../src/plugin/state/store.js';
import { testFolder } from '../../support/folder.js';

const DAY = 86_400_000;
const key = { job: 'orders', node: 'reader', stream: 'orders' };

async function openStore() {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2026, 0, 1) });
  const store = await plugin.open(join(testFolder(), 'sync.db'), { create: true });
  const lease = await store.lock(key.job, DAY);
  onTestFinished(async () => {
    vi.useRealTimers();
    await lease.release();
    await store.close();
  });
  let head: number | null = null;
  async function commit(reason: RevisionReason, extras: Partial<StreamCommit> = {}) {
    return (head = (await lease.commit([{ key, replaces: head, reason, state: {}, ...extras }]))[0]!);
  }
  return { store, lease, commit };
}

test('revisions thin out to the last 100 runs and one a day for 90 days, and a command stays undoable', async () => {
  const { store, commit } = await openStore();
  const beforeCommand = await commit('progress');
  const command = await commit('set');
  const runs: number[] = [];
  for (let run = 0; run < 240; run++) {
    vi.advanceTimersByTime(DAY / 2);
    await commit('progress');
    runs.push(await commit('run'));
  }

  const kept = await store.revisions(key);

  const numbers = kept.map(({ number }) => number);
  expect(numbers).toEqual(expect.arrayContaining([beforeCommand, command, ...runs.slice(-100)]));
  const ages = kept.filter(({ reason }) => reason === 'run').map(({ time }) => (Date.now() - time) / DAY);
  expect(ages.slice(100)).toEqual(Array.from({ length: 40 }, (_, day) => 50 + day));
  expect(kept.filter(({ reason }) => reason === 'progress')).toHaveLength(2);
});

test('the last 1000 runs are kept, and an older one if it failed', async () => {
  const { store, lease } = await openStore();
  for (let run = 1; run <= 1010; run++) {
    await lease.finishRun(await lease.startRun(run), { status: run === 3 ? 'failed' : 'succeeded' });
  }

  const runs = await store.runs(key.job, 2000);

  expect(runs).toHaveLength(1001);
  expect(runs.slice(-2).map(({ id }) => id)).toEqual([11, 3]);
});

test('only a dismissed reject expires, after 30 days', async () => {
  const { store, lease, commit } = await openStore();
  const statuses: RejectStatus[] = ['new', 'tolerated', 'dismissed'];
  const reject = {
    field: null,
    reason: '',
    summary: '',
    run: null,
    time: Date.now(),
    digest: '',
    document: '',
  };
  await commit('run', { rejects: statuses.map((status) => ({ ...reject, key: status, status })) });
  async function leftAfter(days: number) {
    vi.advanceTimersByTime(days * DAY);
    await lease.startRun(Date.now());
    return (await store.rejects(key)).map(({ status }) => status);
  }

  expect(await leftAfter(29)).toEqual(statuses);
  expect(await leftAfter(365)).toEqual(['new', 'tolerated']);
});
