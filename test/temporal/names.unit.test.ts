import { expect, test } from 'vitest';
import type { Task } from '../../src/engine/task/protocol.js';
import { plannedIds, workflowIdOf } from '../../src/temporal/names.js';
import type { Plan } from '../../src/state/schema.js';

const key = { job: '订'.repeat(300), node: 'eu', stream: '单'.repeat(300) };
const source = { address: 'host:27017', name: 'shop.orders' };
const executionId = '0123456789abcdef';

function idOf(task: number) {
  const run = { job: key.job, reader: key.node, stream: key.stream, task, dryRun: false };
  return workflowIdOf({ run, environment: { source }, executionId } as Task);
}

test('a saved plan names the workflows of its open tasks, so that `cancel` needs no list to find them', () => {
  const task = { phase: 0, range: null, estimate: 0, read: 0, done: false };
  const plan: Plan = {
    kind: 'first',
    plannedAt: 0,
    tasks: [task, { ...task, done: true }, task, { ...task, phase: 1 }],
  };
  expect(plannedIds(key, source, { ...plan, executionId })).toEqual([idOf(0), idOf(2)]);
  expect(plannedIds(key, source, plan)).toEqual([]);
});

test('an id stays within 255 bytes, whatever the names', () => {
  expect(Buffer.byteLength(idOf(999_999))).toBeLessThanOrEqual(255);
});
