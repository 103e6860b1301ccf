import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { CLI } from '../../../scripts/node-process.js';
import { startCli } from '../../support/cli.js';
import { range } from '../../support/steps.js';
import { folderWith } from '../file/direct.js';

const COUNT = 30_000;

function job(writer: object, rest: object = {}) {
  const columns = [
    { name: 'id', sequence: true },
    { name: 'note', value: 'x'.repeat(50) },
  ];
  const content = {
    reader: { use: 'generate', count: COUNT, columns },
    writer: { use: 'stdout', ...writer },
    ...rest,
  };
  const cwd = folderWith({ 'job.json': JSON.stringify(content) });
  return { cwd, cli: (...args: string[]) => startCli([...args, 'job.json'], { cwd }).done };
}

test('prints one header and whole lines from tasks in worker threads, and its summary apart', async () => {
  const { status, stdout, stderr } = await job({ format: 'csv' }, { channels: 3, threads: 2 }).cli('run');
  const [header, ...lines] = stdout.trimEnd().split('\n');
  expect([status, header]).toEqual([0, 'id,note']);
  const ids = lines.map((line) => Number(/^(\d+),x{50}$/.exec(line)?.[1]));
  expect(ids.sort((a, b) => a - b)).toEqual(range(COUNT, 1));
  expect(stderr).toContain('30,000 written');
});

test('a closed pipe fails the run, and its rows come with the next', async () => {
  const { cwd, cli } = job({}, { channels: 1 });
  const child = spawn(process.execPath, [CLI, 'run', 'job.json', '--state', join(cwd, 'state/sync.db')], {
    cwd,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  // A batch is more than the pipe holds, so the first is still being written.
  child.stdout.once('readable', () => child.stdout.destroy());
  const [log, [status]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  expect([status, log]).toEqual([1, expect.stringContaining('Standard output takes no more rows')]);

  const { jsonLines } = await cli('run', '--json');
  expect(jsonLines.pop()).toMatchObject({ status: 'succeeded', resumed: true });
  expect(jsonLines.map(({ id }) => id)).toEqual(range(COUNT, 1));
});

test('`check` finds only that nothing can be audited, and `quiet` only counts', async () => {
  const [checked, quiet] = await Promise.all([
    job({}).cli('check', '--json'),
    job({ quiet: true }).cli('run', '--json'),
  ]);
  expect(checked.jsonLines).toMatchObject([{ findings: [{ level: 'warning', rule: 'audit-impossible' }] }]);
  expect(quiet.jsonLines).toMatchObject([{ written: COUNT }]);
});
