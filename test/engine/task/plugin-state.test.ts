import { expect, test } from 'vitest';
import { dropReply } from '../../support/clickhouse-faults.js';
import { scenario } from '../../support/index.js';
import {
  at,
  column,
  dated,
  EAGER,
  killAfter,
  range,
  type Scenario,
  seed,
  succeed,
} from '../../support/steps.js';
import { put } from './graph-steps.js';

const COUNTER = `
export const stateful = true;
export default async function (doc, { state, shared, run, isRepeat }) {
  if (run.dryRun || isRepeat) return doc;
  await state.set('total', ((await state.get('total')) ?? 0) + 1);
  state.set('ids.bin', Buffer.concat([(await state.get('ids.bin')) ?? Buffer.alloc(0), Buffer.of(doc._id)]));
  await shared.update('calls', (calls = 0) => calls + 1);
  return doc;
}`;

/** What an export holds of the script's private area, and of the shared one. */
async function areas(s: Scenario, job: string) {
  const { streams, shared } = (await s.cli(['state', 'export', job, '--json'])).json;
  const entries = (streams[0].areas ?? []).filter(({ node }) => node === 'script');
  const own = entries.map(({ key, json, bytes }) => [
    key,
    json ? JSON.parse(json) : [...Buffer.from(bytes, 'base64')],
  ]);
  return { ...Object.fromEntries(own), shared };
}

function counting(s: Scenario, rest: object = {}, script = COUNTER) {
  put(s, 'count.mjs', script);
  return s.job({
    reader: { batchSize: 10 },
    transform: [{ use: 'script', file: 'count.mjs' }],
    state: EAGER,
    ...rest,
  });
}

test.each([0, 1])(
  'a counting step gives the exact total across SIGKILLs and an outage, with %i threads',
  async (threads) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    // All lie in the overlap, which a run sends again after a crash.
    await seed(
      s,
      dated(range(60), (id) => at(id)),
    );
    const job = counting(s, { threads, retry: { delay: '1ms' } });

    await killAfter(s, proxy, job, 1);
    expect(await areas(s, job)).toMatchObject({ total: 10, shared: { calls: 20 } });
    await killAfter(s, proxy, job, 2);
    proxy.onInsert(1, dropReply);
    expect(await succeed(s, job)).toMatchObject({ resumed: true, retries: 1 });
    expect(await areas(s, job)).toMatchObject({ total: 60, 'ids.bin': range(60) });

    await seed(
      s,
      dated(range(20, 60), (id) => at(id)),
    );
    await killAfter(s, proxy, job, 1);
    await succeed(s, job);
    const { shared, ...own } = await areas(s, job);
    expect(own).toEqual({ total: 80, 'ids.bin': range(80) });
    // The shared area has also counted the four batches that were rolled back.
    expect(shared.calls).toBeGreaterThan(110);

    await s.cli(['state', 'reset', job, '--yes']);
    expect(await areas(s, job)).toEqual({ shared });
  },
);

test('it does so too where a resume reads ties again', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await s.orders.createIndex({ updateDate: 1 });
  await s.orders.insertMany(dated([0]));
  const job = counting(s);
  await succeed(s, job);

  await s.orders.insertMany(dated(range(49, 1), (id) => at(3600 * Math.ceil(id / 7))));
  await killAfter(s, proxy, job, 2);
  await succeed(s, job);

  expect((await areas(s, job)).total).toBe(50);
});

test('a script sees the run, its keys expire, and what is too large fails the run with nothing saved', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const script = `
    export const stateful = true;
    export default async function (doc, { state, run, options }) {
      state.set('brief', 1, { ttl: 1 });
      state.set('lasting', run, { ttl: 3_600_000 });
      if (!run.dryRun) state.set('blob', Buffer.alloc(Number(process.env.SIZE)));
      await new Promise((resolve) => setTimeout(resolve, 5));
      return { ...doc, note: JSON.stringify([await state.get('brief'), Object.isFrozen(run)]) };
    }`;
  const job = counting(s, { state: { maxAreaBytes: 5000 } }, script);

  s.env.SIZE = String(16 * 1024 * 1024 + 1);
  expect((await s.run(job)).json.error).toMatch(
    /Node script set a key to 16,777,217 bytes, over the limit of 16 MiB/,
  );
  s.env.SIZE = '5000';
  expect((await s.run(job)).json.error).toMatch(
    /node script for orders would hold .* limit of 5,000[^]*state.maxAreaBytes/,
  );
  expect(await areas(s, job)).toEqual({ shared: undefined });

  s.env.SIZE = '1';
  await succeed(s, job);
  expect(await column(s, 'note')).toEqual(['[null,true]']);
  expect(await areas(s, job)).toEqual({
    blob: [0],
    lasting: expect.objectContaining({
      job: 'orders',
      run: 3,
      node: 'script',
      stream: 'orders',
      task: 0,
      window: expect.anything(),
    }),
  });
});

test('`changed` drops what did not change, but never what a table may lack', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(3)));
  const job = s.job({ transform: [{ use: 'changed', fields: ['note'] }], state: EAGER });
  const touch = (_id: number, note: string, seconds: number) =>
    s.orders.updateOne({ _id }, { $set: { note, updateDate: at(seconds) } });
  await succeed(s, job);

  await touch(0, 'new', 10_000);
  await touch(1, 'edited', 10_000);
  expect(await succeed(s, job)).toMatchObject({ written: 1, filtered: 1 });

  // The table gets a state that no checkpoint knows of, and then the document changes back.
  await touch(2, 'brief', 20_000);
  const landed = new Promise<void>((resolve) =>
    proxy.fromInsert(1, ({ deliverOnly }) => deliverOnly().then(resolve)),
  );
  const run = s.start(['run', job]);
  await landed;
  await run.kill();
  proxy.heal();
  await touch(2, 'new', 30_000);
  await succeed(s, job);
  expect(await column(s, 'note')).toEqual(['new', 'edited', 'new']);

  expect(await succeed(s, job, '--full')).toMatchObject({ written: 3 });
});
