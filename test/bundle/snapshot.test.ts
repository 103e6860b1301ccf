import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withStore } from '../../src/engine/commands/session.js';
import { faults, scenario, testFolder, waitFor } from '../support/index.js';
import { NO_COPY } from '../support/state-copy.js';
import { dated, EAGER, ids, range, saved, seed, succeed } from '../support/steps.js';
import { write } from './files.js';

const TOTAL = `
  export const stateful = true;
  export default async (document, { state, shared, isRepeat }) => {
    const total = ((await state.get('total')) ?? 0) + (isRepeat ? 0 : document._id);
    state.set('total', total);
    if (document._id === 1) await shared.update('first', () => 'seen');
    return { ...document, total, first: (await shared.get('first')) ?? 'unseen' };
  };`;

test('a job that is snapshotted mid-load finishes elsewhere from there, and never goes back unasked', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const all = range(60, 1);
  await seed(s, dated(all));
  write(s.folder, { 'jobs/total.mjs': TOTAL });
  const job = s.job({
    reader: { batchSize: 10 },
    transform: [{ use: 'script', file: './total.mjs' }],
    state: { ...EAGER, ...NO_COPY },
  });

  proxy.fromInsert(3, faults.neverAnswer);
  const running = s.start(['run', job]);
  await waitFor('two checkpoints', async () => (await saved(s, job))?.unfinished?.read === 20);
  const there = testFolder();
  const bundle = join(there, 'moved.tgz');
  const env = { MONGODB_URL: undefined, CLICKHOUSE_URL: undefined };
  expect((await s.cli(['bundle', job, '-o', bundle, '--with-state', '--json'], { env })).json).toMatchObject({
    status: 'succeeded',
    variables: ['CLICKHOUSE_URL', 'MONGODB_URL'].map((name) => ({ name, required: true })),
  });
  expect(statSync(bundle).mode & 0o077).toBe(0);
  expect((await running.kill()).signal).toBe('SIGKILL');
  proxy.heal();
  rmSync(join(s.folder, 'jobs'), { recursive: true });

  // A dry run goes by the snapshot, and saves nothing. Under another's lock nothing is imported.
  const state = join(there, 'state/sync.db');
  expect(await succeed(s, bundle, '--dry-run')).toMatchObject({ resumed: true });
  expect(existsSync(state)).toBe(false);
  await withStore(state, { create: true }, async (store) => {
    const lease = await store.lock('orders', 60_000);
    expect((await s.run(bundle)).status).toBe(3);
    expect(await store.streams('orders')).toEqual([]);
    await lease.release();
  });

  const first = await succeed(s, bundle);
  // The newest document is read once more, as the overlap of the run that catches up.
  expect(first).toMatchObject({ job: 'orders', state, resumed: true, read: 41, warnings: [] });
  expect(await ids(s)).toEqual(all);
  const last = () =>
    s.sql(`SELECT toInt32(total) AS total, first FROM orders FINAL ORDER BY total DESC LIMIT 1`);
  expect(await last()).toEqual([{ total: 1830, first: 'seen' }]);

  await seed(s, dated([61]));
  const renamed = join(there, 'renamed');
  renameSync(bundle, renamed);
  const second = await s.run(renamed);
  expect(second.json).toMatchObject({ state, resumed: false, written: 1 });
  expect(second.stderr).toContain('--restore-state');
  expect(await last()).toEqual([{ total: 1891, first: 'seen' }]);
  expect((await s.cli(['runs', renamed, '--json'])).json.runs).toHaveLength(2);

  expect(await succeed(s, renamed, '--restore-state')).toMatchObject({ resumed: true, written: 41 });
  expect(await last()).toEqual([{ total: 1891, first: 'seen' }]);
});
