import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { faults, scenario, testFolder } from '../support/index.js';
import { NO_COPY } from '../support/state-copy.js';
import { dated, seed, succeed } from '../support/steps.js';

test('a job has one lock and one watermark, from whichever directory it is run', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated([1]));
  const job = s.job({ state: NO_COPY });
  const elsewhere = () => s.cli(['run', job, '--json'], { cwd: testFolder() });
  const hold = faults.hold();
  const insert = proxy.onInsert(1, hold);
  const first = succeed(s, 'jobs/orders.yaml');
  await insert.reached();
  expect(await elsewhere()).toMatchObject({ status: 3, json: { job: 'orders', status: 'failed' } });

  hold.release();
  await first;
  expect(await elsewhere()).toMatchObject({ status: 0, json: { written: 0, unchanged: 1 } });
});

test("the state file is the flag's, else the variable's, else the job's, else beside the job", async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const withPath = s.job({ state: { path: 'own.db', ...NO_COPY } }, 'etc/own.yaml');
  const plain = s.job({ writer: { table: 'plain' } }, 'etc/plain.yaml');
  for (const [args, TIDEMARK_STATE, file] of [
    [[withPath, '--state', 'flag.db'], 'variable.db', 'flag.db'],
    [[withPath], 'variable.db', 'variable.db'],
    [[withPath], undefined, 'etc/own.db'],
    [[plain], undefined, 'etc/state/sync.db'],
  ] as const) {
    const { json } = await s.cli(['run', ...args, '--json'], { env: { TIDEMARK_STATE } });
    expect(json).toMatchObject({ written: 1, state: join(s.folder, file) });
    expect(existsSync(json.state)).toBe(true);
  }
});
