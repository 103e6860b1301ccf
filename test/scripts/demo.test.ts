import { expect, inject, test } from 'vitest';
import { runNode } from '../../scripts/node-process.js';
import { ROOT } from '../../scripts/paths.js';

test('the demo runs jobs/orders.yaml, and all its claims hold', async () => {
  const env = { TEST_MONGODB_URL: inject('mongodbUrl'), TEST_CLICKHOUSE_URL: inject('clickhouseUrl') };
  const stdout = await runNode(['--import', 'tsx', 'scripts/demo/main.ts'], { cwd: ROOT, env });
  expect(stdout).toContain('Nothing is lost, stale or doubled.');
});
