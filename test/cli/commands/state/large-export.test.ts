// Exports that are far larger than a pipe's buffer, and than what an import keeps in memory.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { childEnv, CLI } from '../../../../scripts/node-process.js';
import { saveSampleRejects } from '../../../../scripts/sample/rejects.js';
import { tether } from '../../../../scripts/tether.js';
import { replacePrivateFile } from '../../../../src/cli/output/files.js';
import { startCli } from '../../../support/cli.js';
import { testFolder } from '../../../support/folder.js';

const job = 'orders';
const pluginState = Array.from({ length: 600 }, (_, index) => ({
  node: index % 2 ? 'script' : '',
  key: `key ${index}`,
  ...(index % 3 ? { json: JSON.stringify('x'.repeat(2000)) } : { bytes: 'AAEC', expires: 2 ** 50 }),
}));

async function largeState() {
  const cwd = testFolder();
  const path = (name: string) => join(cwd, name);
  mkdirSync(path('tmp'));
  const env = { TMPDIR: path('tmp'), TIDEMARK_STATE: path('sync.db') };
  await saveSampleRejects(path('sync.db'), { job, count: 1200, bytes: 3000, pluginState });
  await saveSampleRejects(path('sync.db'), { job, stream: 'users', count: 3, bytes: 10 });

  const sync = (...args: string[]) => startCli(['state', ...args], { cwd, env }).done;
  /** The test is the other end of its pipes. */
  const piped = (...args: string[]) => {
    const child = spawn(process.execPath, [CLI, 'state', ...args], { cwd, env: childEnv(env) });
    tether(child);
    const status = once(child, 'exit').then(() => child.exitCode);
    const send = (data: string) => new Promise((sent) => child.stdin.write(data, sent));
    return { child, status, send };
  };
  const streamsOf = async (state: string) =>
    (await sync('export', job, '--json', '--state', state)).json.streams;
  return { path, env, sync, piped, streamsOf, exported: (await sync('export', job)).stdout };
}

test('an export is one JSON document, which is imported whole from a pipe', async () => {
  const { path, sync, piped, streamsOf, exported } = await largeState();
  const parsed = JSON.parse(exported);
  expect(exported).toBe(`${JSON.stringify(parsed, null, 2)}\n`);
  expect((await sync('export', job, '--json')).jsonLines).toHaveLength(1);
  expect(parsed.streams[0].rejects).toHaveLength(1200);
  expect(parsed.streams[0].areas).toHaveLength(600);

  const { child, status } = piped('import', job, '--state', 'copy.db');
  child.stdin.end(exported);

  expect(await status).toBe(0);
  expect(await streamsOf('copy.db')).toEqual(parsed.streams);
  expect(readdirSync(path('tmp'))).toEqual([]);
});

test('--stream imports the rejects of that stream only', async () => {
  const { path, sync, streamsOf, exported } = await largeState();
  writeFileSync(path('export.json'), exported);

  await sync('import', job, 'export.json', '--stream', 'users', '--state', 'copy.db');

  expect(await streamsOf('copy.db')).toEqual([JSON.parse(exported).streams[1]]);
});

test('an export to a slow reader shows the state of its start, and does not block a writer', async () => {
  const { path, piped, exported } = await largeState();
  const { child, status } = piped('export', job);
  await once(child.stdout, 'readable');

  await saveSampleRejects(path('sync.db'), { job, stream: 'users', count: 50, bytes: 10 });

  expect(child.exitCode).toBeNull();
  expect(JSON.parse(await text(child.stdout)).streams).toEqual(JSON.parse(exported).streams);
  expect(await status).toBe(0);
});

test('an export ends quietly when its reader closes the pipe', async () => {
  const { piped } = await largeState();
  const { child, status } = piped('export', job);
  await once(child.stdout, 'readable');

  child.stdout.destroy();

  expect(await text(child.stderr)).toBe('');
  expect(await status).toBe(0);
});

test('--output replaces a file that others could read with a private one', async () => {
  const { path, sync, exported } = await largeState();
  writeFileSync(path('export.json'), 'old', { mode: 0o644 });

  expect((await sync('export', job, '-o', 'export.json')).stdout).toContain('the state of 2 streams');

  expect(statSync(path('export.json')).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(path('export.json'), 'utf8')).checksum).toBe(JSON.parse(exported).checksum);
});

test('an export that fails leaves the old file, and no part of the new one', async () => {
  const { path, sync } = await largeState();
  writeFileSync(path('export.json'), 'old');

  expect((await sync('export', job, '-o', 'export.json', '--stream', 'missing')).status).toBe(2);

  expect(readFileSync(path('export.json'), 'utf8')).toBe('old');
  expect(existsSync(path('export.json.part'))).toBe(false);
});

test('of two writers of one file, the earlier does not publish the unfinished text of the later', async () => {
  const file = join(testFolder(), 'export.json');
  const earlier = replacePrivateFile(file, async (write) => write('earlier'));
  const later = replacePrivateFile(file, async (write) => {
    write('la');
    await expect(earlier).rejects.toThrow('another command is writing it too');
    expect(existsSync(file)).toBe(false);
    write('ter');
  });

  await later;

  expect(readFileSync(file, 'utf8')).toBe('later');
});

test.each([
  ['cut', (whole: string) => whole.slice(0, -10), 'is cut short'],
  ['changed', (whole: string) => whole.replace('🙂 1199', '🙂 1200'), 'does not match its checksum'],
])('an export that is %s near its end creates no state file', async (_, damage, message) => {
  const { path, sync, exported } = await largeState();
  writeFileSync(path('export.json'), damage(exported));

  const { status, json } = await sync('import', job, 'export.json', '--state', 'copy.db', '--json');

  expect([status, json.error]).toEqual([2, expect.stringContaining(message)]);
  expect(existsSync(path('copy.db'))).toBe(false);
});

test('an import that fails at its last stream changes nothing', async () => {
  const { path, sync, streamsOf } = await largeState();
  const source = new Sqlite(path('sync.db'));
  source.exec("INSERT INTO generations VALUES ('orders', 'reader', 'orders', 7)").close();
  await sync('export', job, '-o', 'export.json');
  await saveSampleRejects(path('copy.db'), { job, count: 1, bytes: 10 });
  const before = await streamsOf('copy.db');
  new Sqlite(path('copy.db'))
    .exec(
      `CREATE TRIGGER fail BEFORE INSERT ON rejects WHEN new.stream = 'users'
       BEGIN SELECT RAISE(ABORT, 'no room'); END`,
    )
    .close();

  const { json } = await sync('import', job, 'export.json', '--state', 'copy.db', '--json');

  expect(json.error).toContain('no room');
  expect(await streamsOf('copy.db')).toEqual(before);
});

test.each([
  ['SIGINT', 130],
  ['SIGKILL', null],
] as const)(
  'an import that waits on a pipe holds no lock, and leaves no file after %s',
  async (signal, end) => {
    const { path, sync, piped, exported } = await largeState();
    const { child, status, send } = piped('import', job);
    await send(exported.slice(0, -10));

    expect((await sync('reset', job, '--yes')).status).toBe(0);
    child.kill(signal);

    expect(await status).toBe(end);
    expect(readdirSync(path('tmp'))).toEqual([]);
  },
);

test('only a large import needs a temporary folder, and it says so if there is none', async () => {
  const { path, env, sync, exported } = await largeState();
  writeFileSync(path('large.json'), exported);
  await sync('export', job, '--stream', 'users', '-o', 'small.json');
  env.TMPDIR = path('missing');

  expect((await sync('import', job, 'small.json')).status).toBe(0);
  expect((await sync('import', job, 'large.json', '--json')).json.error).toMatch(
    /Cannot keep the export in .*missing.*TMPDIR names another folder/s,
  );
});
