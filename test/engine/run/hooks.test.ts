import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { emptyRunResult } from '../../../src/engine/runtime/result.js';
import { reportFailure, runJob } from '../../../src/engine/commands/run.js';

import { loadJob } from '../../../src/job/load.js';
import { SyncError } from '../../../src/plugin/errors.js';
import { faults, scenario, testFolder, waitFor } from '../../support/index.js';
import { writeJob } from '../../support/job-file.js';
import { dated, seed, succeed } from '../../support/steps.js';
import { ALL, calls, events, FAIL, RECORD, script, written } from './hook-steps.js';
import { ordersScenario } from '../orders.js';

type Orders = Awaited<ReturnType<typeof ordersScenario>>;

const history = async (s: Orders) => (await s.sync('runs')).json.runs;

async function invocationOf(s: Orders, stop = new AbortController().signal) {
  const observer = { log() {}, progress() {} };
  return { job: await loadJob(s.file, s.env), statePath: s.stateFile, options: {}, observer, stop };
}

test('each hook is called once for a run of several streams, and the last gets the result', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]), 'a');
  await seed(s, dated([3]), 'b');
  const result = await succeed(s, s.job({ reader: { collections: ['a', 'b'] }, channels: 2, hooks: ALL }));

  expect(calls(s)).toMatchObject([
    { event: 'beforeCheck', job: 'orders', startedAt: result.startedAt, result: null },
    { event: 'beforeRead', startedAt: result.startedAt, state: result.state, result: null },
    { event: 'afterSuccess', text: expect.stringContaining('3 documents written'), result },
  ]);
});

test('beforeCheck precedes every request, and beforeRead holds the lock and precedes every change', async () => {
  const gate = (name: string) =>
    script(
      `fs.writeFileSync('${name}', 'x'); setInterval(() => fs.existsSync('${name}') || process.exit(), 10)`,
    );
  const s = await ordersScenario(2, { hooks: { beforeCheck: gate('first'), beforeRead: gate('second') } });
  const open = (name: string) => rmSync(join(s.folder, 'jobs', name));
  const run = s.start(['run', s.file, '--json']);

  await waitFor('beforeCheck', () => written(s, 'first'));
  expect(s.proxy.requests).toEqual([]);
  open('first');
  await waitFor('beforeRead', () => written(s, 'second'));
  expect((await s.sync('state show')).json.running).toMatchObject({ pid: run.pid });
  expect(await s.sql('SHOW TABLES')).toEqual([]);
  await s.put(3);
  open('second');

  expect((await run.done).status).toBe(0);
  await s.expectCopied();
});

test.each(['beforeCheck', 'beforeRead'])('a failed %s hook stops the run, and is recorded', async (event) => {
  const s = await ordersScenario(1);
  await s.sync('run');
  await s.put(2);
  s.jobWith({ hooks: { [event]: [FAIL, RECORD], afterSuccess: RECORD, afterFailure: RECORD } });
  const { status, json } = await s.sync('run');

  expect(status).toBe(1);
  expect(json.error).toMatch(new RegExp(`^hooks.${event}.0 \\(command\\) failed.* status 3: no luck`));
  expect(calls(s)).toMatchObject([{ event: 'afterFailure', result: { error: json.error, run: 2 } }]);
  expect(await history(s)).toMatchObject([{ status: 'failed', error: json.error }, { status: 'succeeded' }]);
  expect(await s.ids()).toEqual([1]);
});

test('a failed after hook is a warning, and the next is still called', async () => {
  const s = await ordersScenario(2, { hooks: { afterSuccess: [FAIL, RECORD], afterFailure: RECORD } });
  const { status, json, stderr } = await s.sync('run');

  const warnings = [expect.stringContaining('hooks.afterSuccess.0 (command) failed')];
  expect({ status, json }).toMatchObject({ status: 0, json: { status: 'succeeded', warnings } });
  expect(stderr).toContain('hooks.afterSuccess.0 (command) failed');
  expect(await history(s)).toMatchObject([{ status: 'succeeded', warnings }]);
  expect(events(s)).toEqual(['afterSuccess']);
  expect((await s.sync('run')).json.written).toBe(0);
});

test('a fatal finding calls afterFailure and not beforeRead, and keeps its exit status', async () => {
  const hooks = { ...ALL, afterFailure: [RECORD, FAIL] };
  const s = await ordersScenario(1, { incremental: { cursor: 'updatDate' }, hooks });
  expect(await s.sync('run')).toMatchObject({ status: 2, json: { warnings: [expect.any(String)] } });
  expect(events(s)).toEqual(['beforeCheck', 'afterFailure']);
});

test('no hook is called for a dry run, a check or a plan', async () => {
  const s = await ordersScenario(1, { hooks: ALL });
  for (const command of ['run --dry-run', 'check', 'plan']) expect((await s.sync(command)).status).toBe(0);
  s.proxy.on(() => faults.refuse(516, 'AUTHENTICATION_FAILED'));
  expect((await s.sync('run --dry-run')).status).toBe(2);
  expect(events(s)).toEqual([]);
});

test('neither a busy run nor an interrupted one has failed', async () => {
  const s = await ordersScenario(5, { hooks: { afterSuccess: RECORD, afterFailure: RECORD } });
  const run = await s.heldAt(1);
  expect((await s.sync('run')).status).toBe(3);
  run.signal('SIGTERM');
  await run.logged('Stopping');
  run.release();
  expect((await run.done).json.status).toBe('interrupted');
  expect(events(s)).toEqual([]);
});

test('a signal ends a before hook, and the run as interrupted', async () => {
  const beforeRead = script(`console.log('waiting'); setInterval(() => {}, 1000)`, { timeout: '1h' });
  const s = await ordersScenario(1, { hooks: { beforeRead, afterFailure: RECORD } });
  const run = s.start(['run', s.file, '--json']);
  await waitFor('the hook', () => run.output.stderr.includes('waiting'));
  run.signal('SIGINT');
  expect(await run.done).toMatchObject({ status: 130, json: { status: 'interrupted' } });
  expect(events(s)).toEqual([]);
});

test('a stop for a timeout is a failure, whose hook is called although the run is stopped', async () => {
  const s = await ordersScenario(5, { hooks: { afterFailure: RECORD } });
  const [stop, hold] = [new AbortController(), faults.hold()];
  const insert = s.proxy.onInsert(1, hold);
  const running = runJob(await invocationOf(s, stop.signal));
  await insert.reached();
  stop.abort(new SyncError('permanent', 'Out of time.'));
  hold.release();

  expect(await running).toMatchObject({ status: 'failed', warnings: [] });
  expect(calls(s)).toMatchObject([{ event: 'afterFailure', result: { error: 'Out of time.' } }]);
});

test("reportFailure completes a dead run's own record, and leaves an earlier one alone", async () => {
  const s = await ordersScenario(5, { hooks: { afterFailure: [RECORD, FAIL] } });
  const died = () =>
    ({ ...emptyRunResult('orders'), status: 'failed', error: 'It died.', errorKind: 'permanent' }) as const;
  await s.killAt(1);
  const result = died();
  await s.killAt(1);

  const reported = { run: 2, error: 'It died.', warnings: [expect.stringContaining('no luck')] };
  expect(await reportFailure(await invocationOf(s), result)).toMatchObject(reported);
  expect(await history(s)).toMatchObject([reported, { status: 'died' }]);
  await reportFailure(await invocationOf(s), died());
  expect(await history(s)).toMatchObject([{ run: 3, status: 'failed' }, reported, { status: 'died' }]);
  expect(calls(s).map((call) => call.result.run)).toEqual([2, 3]);
});

test.each([
  [{ afterSucess: RECORD }, '`hooks.afterSucess` is not a known key; did you mean `afterSuccess`?'],
  [{ beforeRead: { use: 'comand' } }, '`hooks.beforeRead.use` names no hook; did you mean `command`?'],
  [
    { beforeRead: [RECORD, { ...RECORD, timout: '1s' }] },
    '1.timout` is not a known key; did you mean `timeout`?',
  ],
  [{ beforeRead: { ...RECORD, timeout: 5 } }, '`hooks.beforeRead.timeout` must be a duration'],
  [{ beforeRead: './tunnel.sh' }, '`hooks.beforeRead` must be a set of keys and values'],
  [{ beforeRead: { use: 'command', command: 'ls -l' } }, 'must be a list of the program and its arguments'],
  [{ beforeRead: { use: 'command', command: [] } }, 'must start with a program'],
  [{ afterFailure: { use: 'webhook', url: 'hooks/x' } }, 'must be an http or https URL'],
  [{ afterFailure: { use: 'webhook', url: '${NO_SUCH_URL}' } }, 'needs the variable NO_SUCH_URL'],
])('a mistake in hooks is told with its line: %#', async (hooks, message) => {
  const file = writeJob(join(testFolder(), 'job.yaml'), 'shop', { hooks });
  const urls = { MONGODB_URL: 'mongodb://localhost', CLICKHOUSE_URL: 'http://localhost' };
  const error = await loadJob(file, urls).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).toMatch(/^[^\n]*job\.yaml:\d\d: [^\n]*$/);
});
