import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { scenario, waitFor } from '../../support/index.js';
import { dated, range, type Scenario, seed, succeed } from '../../support/steps.js';

const FILE_WRITER = { use: 'file', url: undefined, database: undefined };
const KILLER = `let left = Number(process.env.KILL_AFTER);
export default (row) => (left-- === 0 ? process.kill(process.pid, 'SIGKILL') : row);`;
const KILLABLE = {
  transform: [{ use: 'script', file: '../killer.mjs' }],
  speed: { records: '${SPEED:-1000000}' },
  state: { checkpointInterval: '${INTERVAL:-0s}' },
};

const sizeOf = (file: string) => (existsSync(file) ? statSync(file).size : 0);

/** Kills a run at any instant, then its resume beyond the last checkpoint, and tears the last write. */
async function crashTwice(s: Scenario, job: string, file: string) {
  writeFileSync(join(s.folder, 'killer.mjs'), KILLER);
  const sizes = new Set([sizeOf(file)]);
  const first = s.start(['run', job], { env: { SPEED: '200' } });
  await waitFor('some writes', () => sizes.add(sizeOf(file)).size > 4);
  expect((await first.kill()).signal).toBe('SIGKILL');
  const second = await s.cli(['run', job], { env: { INTERVAL: '1h', KILL_AFTER: '300', SPEED: '400' } });
  expect(second.signal).toBe('SIGKILL');
  truncateSync(file, sizeOf(file) - 3);
}

test('a full copy that is killed in mid-write ends with each row once', async () => {
  const s = await scenario();
  const rows = range(3000).map((id) => `${id},"a\n${id}"\n`);
  writeFileSync(join(s.folder, 'a.csv'), `id,note\n${rows.slice(0, 2000).join('')}`);
  writeFileSync(join(s.folder, 'b.csv'), `id,note\n${rows.slice(2000).join('')}`);
  const job = s.job({
    ...KILLABLE,
    reader: { use: 'file', path: '../*.csv', url: undefined, database: undefined, collection: undefined },
    incremental: null,
    writer: { ...FILE_WRITER, path: 'all.csv.gz', mode: 'overwrite' },
  });
  const file = join(s.folder, 'jobs/all.csv.gz');
  const text = () => String(gunzipSync(readFileSync(file)));
  await crashTwice(s, job, file);
  expect(text).toThrow();

  const resumed = await succeed(s, job);
  expect(resumed.resumed).toBe(true);
  expect(resumed.read).toBeLessThan(3000);
  expect(text()).toBe(`id,note\n${rows.join('')}`);

  await succeed(s, job);
  expect(text()).toBe(`id,note\n${rows.join('')}`);
});

test('incremental runs from MongoDB write each change once, through kills and files that are moved away', async () => {
  const s = await scenario();
  writeFileSync(join(s.folder, 'killer.mjs'), KILLER);
  await seed(s, dated(range(10)));
  const job = s.job({
    ...KILLABLE,
    reader: { batchSize: 50 },
    writer: { ...FILE_WRITER, path: '../out/{stream}.jsonl' },
  });
  const file = join(s.folder, 'out/orders.jsonl');
  const ids = () =>
    readFileSync(file, 'utf8')
      .split(/(?<=\n)/)
      .map((line) => JSON.parse(line)._id);
  await succeed(s, job);

  await seed(s, dated(range(1500, 10)));
  await crashTwice(s, job, file);
  expect(await succeed(s, job)).toMatchObject({ resumed: true });
  expect(ids().sort((a, b) => a - b)).toEqual(range(1510));

  renameSync(file, join(s.folder, 'taken'));
  expect(await succeed(s, job)).toMatchObject({ written: 0, warnings: [] });
  expect(readdirSync(join(s.folder, 'out'))).toEqual([]);
  await seed(s, dated([1510]));
  expect(await succeed(s, job)).toMatchObject({ warnings: [] });
  expect(ids()).toEqual([1510]);
});
