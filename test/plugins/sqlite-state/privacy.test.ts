// Who can read the state file, and what is left in it after a reject has cleared.
import { chmodSync, chownSync, copyFileSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { extract } from 'tar';
import { expect, onTestFinished, test } from 'vitest';
import { faults, scenario, waitFor } from '../../support/index.js';
import { at, dated, EAGER, range, type Scenario, seed, succeed } from '../../support/steps.js';
import { ONCE, served, STRICT } from '../../web/served.js';
import {
  CARD,
  EMAIL,
  filesHolding,
  HASHED_KEY,
  listedRejects,
  misfit,
  printedBy,
  stateFolder,
} from '../../engine/run/reject-steps.js';

const stateFile = (s: Scenario) => join(stateFolder(s), 'sync.db');
const modeOf = (path: string) => (statSync(path).mode & 0o777).toString(8);
const statePaths = (s: Scenario) =>
  readdirSync(stateFolder(s), { recursive: true, encoding: 'utf8' })
    .sort()
    .map((name) => join(stateFolder(s), name));

/** Of sync.db, the folder of locks, a lock, sync.db-shm and sync.db-wal. */
const PRIVATE_MODES = ['600', '700', '600', '600', '600'];

/** Starts a run that keeps its lock, because ClickHouse never answers its insert. */
async function stalledRun(s: Scenario, prepare?: (job: string) => Promise<void>) {
  const proxy = await s.proxyClickHouse();
  await seed(s, []);
  const job = s.job();
  await prepare?.(job);
  await seed(s, dated([1]));
  const stall = proxy.fromInsert(1, faults.neverAnswer);
  s.start(['run', job]);
  await stall.reached();
  return job;
}

test('the state file and its side files are private, and become private if they were not', async () => {
  const s = await scenario();
  const job = await stalledRun(s);
  expect(statePaths(s).map(modeOf)).toEqual(PRIVATE_MODES);

  for (const path of statePaths(s)) chmodSync(path, statSync(path).isDirectory() ? 0o755 : 0o644);
  await s.cli(['state', 'show', job]);

  expect(statePaths(s).map(modeOf)).toEqual(PRIVATE_MODES);
});

test.runIf(process.geteuid?.() === 0)(
  "a run by root leaves the side files to the state file's owner",
  async () => {
    const s = await scenario();
    await stalledRun(s, async (job) => {
      await succeed(s, job);
      chownSync(stateFile(s), 4321, 4321);
    });

    expect(statePaths(s).map((path) => statSync(path).uid)).toEqual(PRIVATE_MODES.map(() => 4321));
  },
);

test('an export and an extracted snapshot are private', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job();
  await succeed(s, job);
  writeFileSync(join(s.folder, 'export.json.part'), 'left by a crash', { mode: 0o644 });

  await s.cli(['state', 'export', job, '-o', 'export.json']);
  await s.cli(['bundle', job, '--with-state', '-o', 'orders.tgz']);
  await extract({ file: join(s.folder, 'orders.tgz'), cwd: s.folder });

  const files = ['export.json', 'orders.tgz', 'orders.bundle/state.json'];
  expect(files.map((name) => modeOf(join(s.folder, name)))).toEqual(['600', '600', '600']);
});

test('rejects that clear or change leave no trace, while a scheduler has the file open', async () => {
  const s = await scenario();
  // Rows of many sizes make SQLite move some of them between pages.
  const secret = (id: number) => `secret-${id % 3 === 0 ? 'stays' : 'goes'}-`.repeat(1 + ((id * 37) % 400));
  await seed(
    s,
    range(300).map((id) => misfit(id, secret(id))),
  );
  const job = s.job({ writer: STRICT, errorLimit: { records: 300 }, schedule: ONCE });
  await (await served(s)).until('orders', 'warning');
  expect(filesHolding(s, 'secret-goes')).not.toEqual([]);

  await s.orders.updateMany({ _id: { $mod: [3, 1] } }, { $set: { amount: 1, updateDate: at(1) } });
  await s.orders.updateMany({ _id: { $mod: [3, 2] } }, { $set: { amount: 'other', updateDate: at(1) } });
  await succeed(s, job);

  expect(filesHolding(s, 'secret-goes')).toEqual([]);
  expect(filesHolding(s, 'secret-stays')).toEqual(['sync.db']);
});

test('a run that follows its source erases a cleared reject before it ends', async () => {
  const s = await scenario();
  await seed(s, [misfit()]);
  const job = s.job({ writer: STRICT, errorLimit: { records: 1 } });
  await succeed(s, job);
  await s.orders.updateMany({}, { $set: { amount: 1, updateDate: at(1) } });

  const follower = s.start(['run', job, '--follow']);

  await waitFor('the last trace to go', () => filesHolding(s, CARD).length === 0);
  expect((await follower.kill()).signal).toBe('SIGKILL');
});

test('a dismissed reject expires without a trace, even if a reader held up the first attempt', async () => {
  const s = await scenario();
  await seed(s, [misfit()]);
  const job = s.job({ writer: STRICT });
  await s.run(job);
  await s.cli(['rejects', 'dismiss', job]);
  await s.orders.deleteMany({});
  const reader = new Sqlite(stateFile(s));
  onTestFinished(() => void reader.close());
  reader.exec('UPDATE rejects SET time = 0; BEGIN; SELECT * FROM rejects');

  await succeed(s, job);
  reader.exec('COMMIT');
  await succeed(s, job);

  expect(filesHolding(s, CARD)).toEqual([]);
});

test('an upgrade takes values out of the history and the free space, and keeps the rejects', async () => {
  // Format 3 wrote this file. The reject of EMAIL has cleared, and that of Bob has not. The job hashed `_id`.
  const s = await scenario();
  mkdirSync(stateFolder(s));
  copyFileSync(new URL('fixtures/state-3-with-values.db', import.meta.url), stateFile(s));
  expect(filesHolding(s, CARD)).toEqual(['sync.db']);
  const job = s.job({ transform: HASHED_KEY, writer: STRICT, schedule: ONCE });

  const history = await printedBy(s, 'runs', job);

  expect(history).toContain('2 documents rejected, over the error limit of 0, so the watermark stays');
  expect([CARD, EMAIL].flatMap((value) => filesHolding(s, value))).toEqual([]);
  const detail = await (await served(s)).until('orders', 'failing');
  expect(detail.rejects).toMatchObject([{ key: null, field: 'amount', reason: 'it was rejected' }]);
  expect(history + JSON.stringify(detail)).not.toMatch(/5500000000000004|bob@/);
  expect(await listedRejects(s, job)).toMatchObject([
    { key: { _id: 'bob@example.com' }, reason: expect.stringContaining('5500000000000004') },
  ]);
});

test('a finished run leaves no checkpoint whose position holds a hidden key', async () => {
  const s = await scenario();
  await seed(s, [misfit(EMAIL, 1)]);
  const job = s.job({ transform: HASHED_KEY, reader: { batchSize: 1 }, state: EAGER });

  await succeed(s, job);

  expect(filesHolding(s, '"position"')).toEqual([]);
});
