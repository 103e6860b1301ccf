import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI } from '../../scripts/node-process.js';
import { testFolder } from '../support/folder.js';

/** Puts Tidemark first on PATH, before a `sync` that only says how it was called. */
function call(name: string, args: readonly string[]) {
  const cwd = testFolder();
  const [ours, system] = [join(cwd, 'ours'), join(cwd, 'system')];
  for (const folder of [ours, system]) mkdirSync(folder);
  for (const link of ['sync', 'tidemark']) symlinkSync(CLI, join(ours, link));
  writeFileSync(join(system, 'sync'), '#!/bin/sh\necho "system($*)"\nexit 7\n', { mode: 0o755 });
  for (const file of ['data.bin', 'job.yaml']) writeFileSync(join(cwd, file), '');
  const env = { PATH: [ours, system].join(delimiter) };
  return spawnSync(process.execPath, [join(ours, name), ...args], { cwd, env, encoding: 'utf8' });
}

test.each([[[]], [['-f', 'job.yaml']], [['data.bin', 'system']]])(
  "sync with %j runs the system's, and gives its status",
  (args) => {
    expect(call('sync', args)).toMatchObject({
      status: 7,
      stdout: expect.stringContaining(`system(${args.join(' ')})`),
    });
  },
);

test.each([
  ['sync', ['job.yaml'], 2, 'sync run job.yaml'],
  ['sync', ['rnu'], 2, 'Did you mean run?'],
  ['tidemark', [], 0, 'Usage:'],
])('%s with %j stays with Tidemark', (name, args, expected, text) => {
  const { status, stdout, stderr } = call(name, args);
  expect(status).toBe(expected);
  expect(stdout + stderr).toContain(text);
  expect(stdout).not.toContain('system(');
});
