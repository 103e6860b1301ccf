import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { clockOffBy, ordersScenario } from '../../engine/orders.js';
import { scenario } from '../../support/index.js';
import { dated, range, seed, succeed } from '../../support/steps.js';

test('repairs show in the summary, the history and a hook, and `verifiedThrough` moves', async () => {
  const command = [process.execPath, '-p', 'process.env.TIDEMARK_TEXT + process.env.TIDEMARK_AUDIT_DELETED'];
  const s = await ordersScenario(30, { hooks: { afterSuccess: { use: 'command', command } } });
  await s.sync('run');
  await s.put(1, 101);
  await s.put(2, 102);
  await s.orders.deleteOne({ _id: 3 });

  const before = Date.now();
  const { stdout, stderr } = await s.cli(['run', s.file]);
  expect(stdout).toMatch(/audit +\d+ compared, 2 repaired, 1 deleted\n/);
  expect(stderr).toContain('0 documents written. The audit repaired 2 rows and deleted 1.1');

  const audit = { repaired: 2, deleted: 1 };
  expect((await s.sync('runs')).json.runs[0]).toMatchObject({ written: 0, audit, streams: [{ audit }] });
  expect((await s.cli(['runs'])).stdout).toContain('compared, 2 repaired, 1 deleted');

  const shown = await s.shown();
  expect(shown).toMatchObject({ audited: true, verifyingSince: null });
  expect(Date.parse(shown.verifiedThrough)).toBeGreaterThanOrEqual(before);
  const text = (await s.cli(['state', 'show'])).stdout;
  expect(text).toContain(`verified through  ${shown.verifiedThrough}`);
  expect(text).toMatch(/its audit .*2 repaired, 1 deleted/);
});

test('among many streams, one that was repaired is listed and kept, and those that were only compared are not', async () => {
  const s = await scenario();
  const names = range(21).map((n) => `log_${n}`);
  await Promise.all(names.map((name) => seed(s, dated([1, 2]), name)));
  const job = s.job({ reader: { collections: ['log_*'] } });
  await succeed(s, job);
  await s.db.collection('log_7').deleteOne({ _id: 1 });

  const { stdout } = await s.cli(['run', job]);
  expect(stdout.match(/log_\d+ ->/g)).toEqual(['log_7 ->']);
  expect(stdout).toContain('20 streams with nothing new');
  expect(stdout).toMatch(/total audit +\d\d compared, 1 deleted/);
  const { runs } = (await s.cli(['runs', job, '--json'])).json;
  expect(runs[0].streams).toMatchObject([{ stream: 'log_7', audit: { deleted: 1 } }]);
});

test('an unfinished pass shows when it started, and none of its keys', async () => {
  const s = await scenario();
  await seed(
    s,
    dated(range(12_000)).map((order) => ({ ...order, _id: `private-${order._id}` })),
  );
  const job = s.job();
  await succeed(s, job);
  expect((await s.cli(['run', job], clockOffBy(0.1))).status).toBe(0);

  const { json, stdout } = await s.cli(['state', 'show', job, '--json']);
  const [{ verifyingSince }] = json.streams;
  expect(json.streams).toMatchObject([{ audited: true, verifiedThrough: null }]);
  const text = (await s.cli(['state', 'show', job])).stdout;
  expect(text).toContain('verified through  never');
  expect(text).toContain(`in a pass that started ${new Date(verifyingSince).toISOString()}`);

  const nextKey = /"nextKey": ?"(.+?)"/.exec((await s.cli(['state', 'export', job])).stdout)![1];
  for (const key of [nextKey, 'private']) expect(stdout + text).not.toContain(key);
});

test('a job without the audit says so, and a run that was saved without its counts is still listed', async () => {
  const s = await ordersScenario(2, { audit: false });
  expect((await s.cli(['run', s.file])).stdout).not.toMatch(/^ +audit/m);
  const state = new Sqlite(join(s.folder, 'state/sync.db'));
  state.exec(`UPDATE runs SET summary = json_remove(summary, '$.audit', '$.streams[0].audit')`).close();

  expect(await s.shown()).toMatchObject({ audited: false, verifiedThrough: null, verifyingSince: null });
  expect((await s.cli(['state', 'show'])).stdout).toMatch(/verified through +not audited\n.*2 written/s);
  expect((await s.sync('runs')).json.runs[0]).not.toHaveProperty('audit');
  expect((await s.cli(['runs'])).stdout).toMatch(/succeeded .* 2 +2 +0\n/);
});
