import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { APPLICATION_ID } from '../../../plugins/sqlite-state/migrations.js';
import { CLI } from '../../../scripts/node-process.js';
import { mark, ordersScenario } from '../../engine/orders.js';

function execute(file: string, sql: string) {
  new Sqlite(file).exec(sql).close();
}

test('a damaged newest revision falls back to the one before, and says so', async () => {
  const s = await ordersScenario(3);
  await s.sync('run');
  // Still valid JSON, so only the checksum can tell that the watermark now lies beyond the next order.
  execute(
    s.stateFile,
    `UPDATE revisions SET state = json_set(state, '$.watermark."$date"."$numberLong"', '1770000000000')
     WHERE number = (SELECT max(number) FROM revisions)`,
  );
  await s.put(4);

  const { json } = await s.sync('run');

  expect(json.warnings).toContainEqual(expect.stringMatching(/is damaged; falling back to revision \d+/));
  expect(json.streams[0].watermark).toEqual(mark(4));
  await s.expectCopied();
});

test('a command that is lost with a damaged revision is named', async () => {
  const s = await ordersScenario(3);
  await s.sync('run');
  await s.cli(['state', 'set', 'orders', '2019-01-01']);
  execute(s.stateFile, `UPDATE revisions SET checksum = '' WHERE reason = 'set'`);

  expect((await s.sync('run')).json.warnings).toEqual([expect.stringContaining('undoes a `sync state set`')]);
});

test.each([
  ['no database', (file: string) => writeFileSync(file, 'watermark=2026\n'.repeat(20)), /not a database/],
  ["another program's", (file: string) => execute(file, 'CREATE TABLE notes (text)'), /another program/],
  [
    'from a newer release',
    (file: string) => execute(file, `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = 999`),
    /format 999, from a newer release/,
  ],
  [
    'from before the first release',
    (file: string) => execute(file, `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = 2`),
    /format 2, from before the first release/,
  ],
])('a state file that is %s is refused and left as it is', async (_, make, message) => {
  const s = await ordersScenario(1);
  mkdirSync(dirname(s.stateFile));
  make(s.stateFile);
  const before = readFileSync(s.stateFile);

  const { status, json } = await s.sync('run');

  expect(json.error).toMatch(message);
  expect(status).toBe(2);
  expect(readFileSync(s.stateFile)).toEqual(before);
  expect(readdirSync(dirname(s.stateFile))).toEqual(['sync.db']);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a disk that fills up mid-run gives a clear error, and loses nothing', async () => {
  const s = await ordersScenario(1);
  await s.sync('run');
  for (let id = 2; id <= 60; id++) await s.put(id);

  // No file may grow beyond this many blocks, which is room for a few checkpoints.
  const shell = spawn(
    'sh',
    ['-c', 'ulimit -f 300; exec "$@"', 'sh', process.execPath, CLI, 'run', s.file, '--json'],
    {
      env: s.env,
    },
  );
  const json = JSON.parse(await text(shell.stdout));

  expect(json).toMatchObject({ status: 'failed', streams: [{ watermark: mark(1) }] });
  expect(json.written).toBeGreaterThan(0);
  expect(json.error).toContain(`Cannot use the state file ${s.stateFile}`);
  expect(json.error).toContain('disk has room');
  expect((await s.sync('run')).json).toMatchObject({ status: 'succeeded', resumed: true });
  await s.expectCopied();
});

test('a read-only state file stops the run before it writes a row', async () => {
  const s = await ordersScenario(1);
  await s.sync('run');
  await s.put(2);
  // Permissions do not bind root. SQLite opens a file read-only when this byte of its header is above 2.
  const writable = readFileSync(s.stateFile);
  writeFileSync(s.stateFile, Buffer.from(writable).fill(3, 18, 19));

  const { status, json } = await s.sync('run');
  expect(status).toBe(1);
  expect(json.error).toMatch(/readonly.*\n.*writable/);
  expect(await s.ids()).toEqual([1]);

  writeFileSync(s.stateFile, writable);
  await s.sync('run');
  await s.expectCopied();
});
