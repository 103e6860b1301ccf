import { expect, test } from 'vitest';
import type { Task } from '../../src/engine/task/protocol.js';
import type { Job } from '../../src/job/job.js';
import { buildMemo, canAttach } from '../../src/temporal/coordinator/task-request.js';

const spec = { settings: { use: 'mongodb' }, context: {} };
const endpoint = { address: 'db:27017', name: 'shop.orders' };
const job = { variables: {}, redact: (text: string) => text, speed: {} } as Job;
const task = {
  run: { reader: 'reader' },
  input: { range: { by: '_id' } },
  reader: spec,
  selection: {},
  steps: [],
  writers: [{ name: 'writer', spec, inputs: ['reader'] }],
  generation: 5,
  environment: { source: endpoint, versions: {}, destinations: { writer: { endpoint } } },
} as unknown as Task;

test('a workflow of the same task is attached to', () => {
  expect(canAttach(buildMemo(task, job), task, job)).toBe(true);
});

test('a workflow of the first release is not attached to, since its rejects would be missed', () => {
  // The first release wrote this memo for the same task. Its results have other keys.
  const memo = { work: '5c30573b47898e83', generation: 5, after: '', destinations: ['300cb1da070d2db2'] };

  expect(canAttach(memo, task, job)).toBe(false);
});
