import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runNode } from '../scripts/node-process.js';
import { ROOT } from '../scripts/paths.js';
import { scenario } from './support/index.js';
import { dated, ids, seed, succeed } from './support/steps.js';

/** Calls `run` in a process that imports the built package by its name, and must end by itself. */
async function callRun(file: string, options: string) {
  const script = `
    import { run, SyncError } from 'tidemark';
    const outcome = await run(${JSON.stringify(file)}, ${options})
      .catch((error) => ({ thrown: error instanceof SyncError, message: error.message }));
    console.log(JSON.stringify(outcome));`;
  return JSON.parse(await runNode(['--input-type=module', '--eval', script], { cwd: ROOT }));
}

test('run does what the command does, on the same state', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  const job = s.job();
  const parameters = JSON.stringify(s.env);
  expect(await callRun(job, `{ parameters: ${parameters}, signal: AbortSignal.abort() }`)).toMatchObject({
    status: 'interrupted',
    written: 0,
  });
  expect(await callRun(job, `{ parameters: ${parameters} }`)).toMatchObject({
    status: 'succeeded',
    written: 2,
    state: join(s.folder, 'state', 'sync.db'),
  });
  expect(await ids(s)).toEqual([1, 2]);
  expect((await succeed(s, job)).written).toBe(0);
});

test('run rejects for a bad job', async () => {
  const s = await scenario();
  expect(await callRun(s.job(), '{}')).toEqual({
    thrown: true,
    message: expect.stringContaining('MONGODB_URL'),
  });
});
