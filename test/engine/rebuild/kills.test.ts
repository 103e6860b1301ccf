import { expect, test } from 'vitest';
import { faults, scenario, waitFor } from '../../support/index.js';
import { ids, range, type Scenario, succeed } from '../../support/steps.js';
import {
  expectMatch,
  loadAndReorder,
  orders,
  rebuild,
  reordered,
  startHeld,
  tableInUse,
  tables,
} from './steps.js';

const CHANGES_A_TABLE = /^\s*(CREATE|ALTER|RENAME|EXCHANGE|DROP|INSERT)\b(?!.*\.`_tidemark`)/s;
const KEEP = { deletes: { hard: 'keep' }, retry: { delay: '10ms' } };

/** The three ways to swap. The last job first writes a plain table, and then asks for a view. */
const SWAPS = [
  { swap: 'a view is replaced', before: {}, after: {} },
  { swap: 'tables are exchanged', before: { table: 'orders' }, after: { table: 'orders' } },
  { swap: 'a table becomes a view', before: { table: 'orders' }, after: {} },
];

async function prepare(s: Scenario, before: object, after: object) {
  await loadAndReorder(s, { ...KEEP, writer: before });
  await s.orders.deleteOne({ _id: 3 });
  return s.job(reordered({ ...KEEP, writer: after }));
}

async function expectRebuilt(s: Scenario, job: string) {
  expect((await tableInUse(s)).sorting_key).toBe('status, _id');
  expect(await ids(s)).toEqual(range(10));
  expect((await tables(s)).filter((name) => name.includes('swap'))).toEqual([]);
  expect(await succeed(s, job)).toMatchObject({ read: 1, warnings: [] });
  await expectMatch(s, job);
}

test.for(SWAPS)(
  'a rebuild that is killed after each of its statements gets to its end when $swap',
  async ({ before, after }) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    const job = await prepare(s, before, after);
    // Each attempt dies after the first statement of a kind that no earlier attempt has died after.
    const seen = new Set<string>();
    let kill: () => Promise<unknown>;
    proxy.on(({ query }) => {
      const kind = query.replace(/[0-9a-f]{8}[0-9a-f-]*|\d{6,}/g, '');
      if (!CHANGES_A_TABLE.test(query) || seen.has(kind)) return undefined;
      seen.add(kind);
      // The last statement ends the rebuild, so a further attempt would begin a new one.
      if (query.includes('"dropsAt"') && !query.includes('"build"')) return undefined;
      return ({ deliverOnly }) => deliverOnly().then(() => void kill());
    });

    let kills = 0;
    for (;;) {
      const child = s.start(['rebuild', job]);
      kill = child.kill;
      const { signal, status, stderr } = await child.done;
      expect(await ids(s)).toEqual(range(10));
      if (signal === null) {
        expect(status, stderr).toBe(0);
        break;
      }
      kills++;
    }

    proxy.heal();
    expect(kills).toBeGreaterThan(4);
    await expectRebuilt(s, job);
    await rebuild(s, s.job({ ...KEEP, writer: before }), '--undo');
    expect((await tableInUse(s)).sorting_key).toBe('_id');
  },
);

test.for(SWAPS)('no lost reply swaps back when $swap', async ({ before, after }) => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await prepare(s, before, after);
  const seen = new Set<string>();
  proxy.on(({ query }) => {
    const kind = query.replace(/[0-9a-f]{8}[0-9a-f-]*|\d{6,}/g, '');
    return CHANGES_A_TABLE.test(query) && !seen.has(kind) && seen.add(kind) && faults.dropReply;
  });

  await rebuild(s, job);

  proxy.heal();
  expect([...seen].some((kind) => /^(EXCHANGE|CREATE OR REPLACE VIEW)/.test(kind))).toBe(true);
  await expectRebuilt(s, job);
});

test('an exchange that arrives after its retry changes nothing', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await prepare(s, { table: 'orders' }, { table: 'orders' });
  let late: string | undefined;
  proxy.on(({ query }) => !late && query.startsWith('EXCHANGE') && Boolean((late = query)) && faults.cut);

  await rebuild(s, job);

  await expect(s.sql(late!)).rejects.toThrow();
  await expectRebuilt(s, job);
});

test('a killed load goes on from its checkpoint, and starts again only if the job has changed', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const settings = { reader: { batchSize: 2 }, channels: 1, state: { checkpointInterval: '0s' } };
  const job = await loadAndReorder(s, settings);
  const killAfterCheckpoint = async (file: string) => {
    const stall = proxy.fromInsert(4, faults.neverAnswer);
    const child = s.start(['rebuild', file]);
    await stall.reached();
    const show = () => s.cli(['state', 'show', 'orders/rebuild', '--json']);
    await waitFor('a checkpoint', async () => (await show()).json.streams[0].unfinished?.read > 0);
    await child.kill();
    proxy.heal();
  };

  await killAfterCheckpoint(job);
  const [resumed] = (await rebuild(s, job)).tables;
  await killAfterCheckpoint(job);
  const changed = s.job({ ...settings, writer: { orderBy: ['total'] } });
  const [restarted] = (await rebuild(s, changed)).tables;

  expect(resumed.resumed).toBe(true);
  expect(resumed.counts.loaded).toBeLessThan(10);
  expect(restarted).toMatchObject({ resumed: false, counts: { loaded: 10 } });
  expect(await tables(s)).toEqual(['_tidemark2_orders', '_tidemark3_orders', '_tidemark_orders', 'orders']);
  await expectMatch(s, changed);
});

test('a run that comes between the swap and its record in the state reads everything again', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  const child = s.start(['rebuild', job]);
  proxy.on(
    ({ query }) =>
      query.startsWith('CREATE OR REPLACE VIEW') &&
      (({ deliverOnly }) => deliverOnly().then(() => void child.kill())),
  );
  await child.done;
  proxy.heal();
  await s.orders.insertMany(orders([10]));

  expect(await succeed(s, job)).toMatchObject({
    read: 11,
    warnings: [expect.stringContaining('was rebuilt')],
  });
  expect((await rebuild(s, job)).tables[0]).toMatchObject({ resumed: true, counts: { loaded: 0 } });

  expect(await succeed(s, job)).toMatchObject({ read: 1, warnings: [] });
  await expectMatch(s, job);
});

test('a second rebuild of the job is busy', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  await startHeld(s, proxy, job);

  expect((await s.cli(['rebuild', job])).status).toBe(3);
});
