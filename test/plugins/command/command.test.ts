import { createConnection } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { script, written } from '../../engine/run/hook-steps.js';
import { ordersScenario } from '../../engine/orders.js';
import { waitFor } from '../../support/index.js';

/** Starts a child that keeps the pipes, writes to them, and listens on a socket beside the job while it lives. */
const START_CHILD = `
  const code = "setInterval(() => console.log('tick'), 20); process.stdout.on('error', () => fs.writeFileSync('broken', 'x'));" +
    "net.createServer().listen('alive', () => fs.writeFileSync('pid', String(process.pid)))";
  child_process.spawn(process.execPath, ['-e', code], { stdio: 'inherit' }).unref();`;

function childOf(s: { folder: string }) {
  const isAlive = () =>
    new Promise((resolve) => {
      const socket = createConnection(join(s.folder, 'jobs/alive'), () => resolve(Boolean(socket.destroy())));
      socket.on('error', () => resolve(false));
    });
  onTestFinished(async () => {
    if (await isAlive()) process.kill(Number(written(s, 'pid')), 'SIGKILL');
  });
  return { isAlive };
}

test('arguments stay whole, facts arrive as variables, and output goes to the log alone', async () => {
  const { command } = script(`
    fs.writeFileSync('seen', JSON.stringify({ args: process.argv.slice(1), env: process.env }));
    console.log('to', process.env.API_TOKEN); process.stderr.write('no line end')`);
  const afterSuccess = {
    use: 'command',
    command: [...command, '${NOTE}', 7],
    env: { API_TOKEN: '${TOKEN}' },
  };
  const s = await ordersScenario(3, { hooks: { afterSuccess } });
  const { jsonLines, stderr } = await s.sync('run', '-p', 'NOTE=a b; $HOME *', '-p', 'TOKEN=hunter22');

  expect(JSON.parse(written(s, 'seen'))).toMatchObject({
    args: ['a b; $HOME *', '7'],
    env: {
      API_TOKEN: 'hunter22',
      TIDEMARK_EVENT: 'afterSuccess',
      TIDEMARK_JOB: 'orders',
      TIDEMARK_STATUS: 'succeeded',
      TIDEMARK_WRITTEN: '3',
      TIDEMARK_AUDIT_REPAIRED: '0',
      TIDEMARK_ERROR: '',
      TIDEMARK_STATE_FILE: s.stateFile,
    },
  });
  expect(jsonLines).toHaveLength(1);
  expect(stderr).toContain('(command): to ***');
  expect(stderr).toContain('(command): no line end');
  expect(stderr).not.toContain('hunter22');
});

test('a flood of output is bounded, and its last line still explains the failure', async () => {
  const flood = `console.log('x'.repeat(5e6)); console.log('line\\n'.repeat(1e5) + 'the reason'); process.exitCode = 1`;
  const s = await ordersScenario(1, { hooks: { beforeCheck: script(flood) } });
  const { json, stderr } = await s.sync('run');
  expect(json.error).toMatch(/status 1: the reason$/);
  expect(stderr).toContain('(99,802 more lines)');
  expect(stderr.length).toBeLessThan(100_000);
});

test('a timeout kills the whole process group', async () => {
  const beforeCheck = script(`${START_CHILD} process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)`, {
    timeout: '4s',
  });
  const s = await ordersScenario(1, { hooks: { beforeCheck } });
  const child = childOf(s);
  const { status, json } = await s.sync('run');

  expect({ status, error: json.error }).toEqual({ status: 1, error: expect.stringContaining('within 4s') });
  expect(written(s, 'pid')).not.toBe('');
  await waitFor('the end of the child', async () => !(await child.isAlive()));
});

test('a daemon that keeps the pipes does not hold the run, and can write to them while it lasts', async () => {
  const beforeCheck = script(START_CHILD, { timeout: '1h' });
  const s = await ordersScenario(1, { hooks: { beforeCheck } });
  const child = childOf(s);
  const run = await s.heldAt(1);
  await waitFor('the daemon', child.isAlive);
  expect(written(s, 'broken')).toBe('');
  run.release();

  expect((await run.done).status).toBe(0);
  expect(await child.isAlive()).toBe(true);
});

test('a missing program is named, and its arguments are not', async () => {
  const s = await ordersScenario(1, {
    hooks: { beforeCheck: { use: 'command', command: ['./gone', 'hush'] } },
  });
  const { status, json, stderr } = await s.sync('run');
  expect(status).toBe(1);
  expect(json.error).toContain('Cannot start ./gone: ENOENT');
  expect(stderr).not.toContain('hush');
});
