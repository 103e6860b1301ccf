import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { store as plugin } from '../../../plugins/sqlite-state/index.js';
import type { RejectStatus } from '../../../src/plugin/state/store.js';
import { testFolder } from '../../support/folder.js';

const orders = { job: 'shop', node: 'reader', stream: 'orders' };
const users = { ...orders, stream: 'users' };

function reject(time: number, status: RejectStatus) {
  return {
    key: `at ${time}`,
    status,
    field: null,
    reason: '',
    summary: '',
    run: null,
    time,
    digest: '',
    document: '',
  };
}

test("a stream's rejects are counted by status, and its newest unresolved ones listed", async () => {
  const store = await plugin.open(join(testFolder(), 'sync.db'), { create: true });
  const lease = await store.lock(orders.job, 60_000);
  onTestFinished(async () => {
    await lease.release();
    await store.close();
  });
  const change = { replaces: null, reason: 'progress', state: {} } as const;
  const rejects = [reject(2, 'new'), reject(4, 'dismissed'), reject(3, 'tolerated'), reject(1, 'new')];
  await lease.commit([
    { ...change, key: orders, rejects },
    { ...change, key: users, rejects: [reject(5, 'new')] },
  ]);

  expect(await store.rejectCounts(orders)).toEqual({ new: 2, tolerated: 1, dismissed: 1 });
  expect(await store.rejectCounts({ ...orders, job: 'other' })).toEqual({
    new: 0,
    tolerated: 0,
    dismissed: 0,
  });
  expect((await store.recentRejects(orders, 2)).map(({ key }) => key)).toEqual(['at 3', 'at 2']);
});
