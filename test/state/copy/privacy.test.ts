import { serialize } from 'bson';
import { expect, test } from 'vitest';
import { CARD, EMAIL, HASHED_KEY, misfit } from '../../engine/run/reject-steps.js';
import { put } from '../../engine/task/graph-steps.js';
import { neverAnswer } from '../../support/clickhouse-faults.js';
import { scenario, waitFor } from '../../support/index.js';
import { at, column, dated, range, refusal, type Scenario, seed, succeed } from '../../support/steps.js';
import { commandOn, copiedStream, copyText, on, QUICK, resultOn } from './hosts.js';

const SMALL_AMOUNTS = { columns: { _id: 'String', amount: 'UInt8' } };
const keyOf = (_id: unknown) => Buffer.from(serialize({ _id })).toString('base64');

/** Keeps every version of the copy, so that a test sees all that it was ever sent. */
async function keepAllVersions(s: Scenario) {
  const proxy = await s.proxyClickHouse();
  proxy.on(
    ({ query }) =>
      query.startsWith(`CREATE TABLE IF NOT EXISTS \`${s.database}\`.\`_tidemark\``) &&
      (async ({ deliverOnly, response }) => {
        await deliverOnly();
        await s.sql('SYSTEM STOP MERGES _tidemark');
        response.end();
      }),
  );
  return proxy;
}

test('of a reject the copy keeps the key, the field and the kind, and it fails the next host until it is settled', async () => {
  const s = await scenario();
  await keepAllVersions(s);
  await seed(s, [misfit('a'), misfit('b'), misfit('c', 7)]);
  const job = s.job({ writer: SMALL_AMOUNTS });
  expect((await s.run(job, ...on(s, 'a'))).json).toMatchObject({ status: 'failed', rejected: 2 });

  expect(await copyText(s)).toContain(keyOf('a'));
  expect(await copyText(s)).not.toContain(CARD);
  expect((await resultOn(s, 'b', 'rejects list', job)).rejects[0]).toMatchObject({
    key: { _id: 'a' },
    field: 'amount',
    reason: 'a value of type string does not fit UInt8',
    document: null,
  });
  expect((await s.run(job, ...on(s, 'b'))).json.error).toContain('2 documents rejected');

  await s.orders.updateOne({ _id: 'a' }, { $set: { amount: 1 } });
  await resultOn(s, 'c', 'rejects dismiss', job, 'b');
  for (const host of ['d', 'e', 'a']) await succeed(s, job, ...on(s, host));
  expect(await column(s, 'amount')).toEqual([1, 7]);
  // The first host has kept the document that it rejected.
  expect((await resultOn(s, 'a', 'rejects list', job, '--all')).rejects).toMatchObject([
    { status: 'dismissed', document: { amount: CARD } },
  ]);
});

test('a hidden key is in no position, and its load starts again on another host', async () => {
  const s = await scenario();
  const proxy = await keepAllVersions(s);
  await seed(
    s,
    range(50).map((n) => ({ _id: `person${n}@example.com`, updateDate: at(n * 3600) })),
  );
  const job = s.job({ reader: { batchSize: 10 }, channels: 1, transform: HASHED_KEY, state: QUICK });
  const stall = proxy.fromInsert(3, neverAnswer);
  const run = s.start(['run', job, ...on(s, 'a')]);
  await stall.reached();
  const own = async () => (await resultOn(s, 'a', 'state show', job, '--local')).streams[0];
  await waitFor('the checkpoint to be copied', async () => {
    const { unfinished, revision } = await own();
    return unfinished.read === 20 && (await copiedStream(s)).newest.number === revision;
  });
  await run.kill();
  proxy.heal();

  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({
    written: 50,
    warnings: [expect.stringContaining('starts again')],
  });
  expect(await succeed(s, job, ...on(s, 'c'))).toMatchObject({ read: 1, warnings: [] });
  const records = await s.sql('SELECT value FROM _tidemark');
  expect(records.map(({ value }) => value).join()).not.toMatch(/example|"position"|"range"|"nextKey"/);
});

test('the reject of a hidden key stays out, and is found again by the next host', async () => {
  const s = await scenario();
  await keepAllVersions(s);
  await seed(s, [misfit('first', 1)]);
  const job = s.job({ transform: HASHED_KEY, writer: SMALL_AMOUNTS, audit: false });
  await succeed(s, job, ...on(s, 'a'));
  await s.orders.insertMany([misfit(EMAIL), { ...misfit('later', 2), updateDate: at(3600) }]);

  for (const host of ['b', 'c'])
    expect((await s.run(job, ...on(s, host))).json.error).toContain('1 document rejected');
  expect(await copyText(s)).not.toContain(keyOf(EMAIL));
  expect((await commandOn(s, 'd', 'rejects list', job)).stderr).toContain('1 unresolved reject that only');
});

test('the token of a change stream loses the part that can hold a hidden key', async () => {
  const s = await scenario({ mongodb: { replicas: 1 } });
  await keepAllVersions(s);
  await seed(s, [misfit('first', 1)]);
  const job = s.job({ transform: HASHED_KEY, incremental: { cursor: undefined, changeStream: true } });
  await succeed(s, job, ...on(s, 'a'));
  await s.orders.insertOne(misfit(EMAIL, 2));
  await succeed(s, job, ...on(s, 'b'));
  await s.orders.deleteOne({ _id: 'first' });

  expect((await succeed(s, job, ...on(s, 'c'))).streams[0].passes).toMatchObject([{ kind: 'changes' }]);
  expect(await column(s, 'amount')).toEqual([2]);
  expect(await copyText(s)).not.toContain('\\"data\\"');
});

test.each([
  ['dropped', [{ use: 'drop', fields: ['updateDate'] }]],
  ['not selected', [{ use: 'select', fields: ['_id', 'note'] }]],
  [
    'renamed and hashed',
    [
      { use: 'rename', fields: { updateDate: 'at' } },
      { use: 'hash', fields: ['at'], secret: 'none' },
    ],
  ],
])(
  'a cursor that is %s stays out, so only the host that has the state file continues from it',
  async (_, transform) => {
    const s = await scenario();
    await keepAllVersions(s);
    await seed(s, dated(range(5)));
    const job = s.job({ transform });
    await succeed(s, job, ...on(s, 'a'));

    expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 0 });
    expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({
      written: 5,
      warnings: [expect.stringContaining('starts again')],
    });
    expect(await copyText(s)).not.toContain(String(+at(4 * 3600)));

    const { status, json } = await commandOn(s, 'c', 'state set', job, at(0).toISOString());
    expect([status, json.error]).toEqual([1, expect.stringContaining('--local')]);
    expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ written: 0 });
  },
);

test('a cursor that is only renamed is copied, although another field is masked', async () => {
  const s = await scenario();
  await seed(s, dated(range(5)));
  const job = s.job({
    transform: [
      { use: 'rename', fields: { updateDate: 'at' } },
      { use: 'mask', fields: ['note'] },
    ],
  });
  await succeed(s, job, ...on(s, 'a'));
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ read: 1, warnings: [] });
});

test('where a job hides a value, a reject has no hash in the copy, and stays dismissed on other hosts', async () => {
  const s = await scenario();
  await keepAllVersions(s);
  await seed(s, [
    { ...misfit('a'), pin: '4821' },
    { ...misfit('b', 1), pin: '1234' },
  ]);
  const writer = { columns: { ...SMALL_AMOUNTS.columns, pin: 'String' } };
  const job = s.job({ transform: [{ use: 'mask', fields: ['pin'] }], writer });
  expect((await s.run(job, ...on(s, 'a'))).status).toBe(1);
  const [{ digest }] = (await resultOn(s, 'a', 'state export', job)).streams[0].rejects;

  await resultOn(s, 'b', 'rejects dismiss', job);
  for (const host of ['c', 'd', 'a']) await succeed(s, job, ...on(s, host));
  expect(await copyText(s)).not.toContain(digest);
});

test('a job that hides a value copies no hash of a document, and no job copies its filter or a password', async () => {
  const s = await scenario({ clickhouse: { users: { loader: { password: 'opensesame' } } } });
  await seed(s, [{ _id: 1, email: EMAIL, updateDate: at(0) }]);
  const job = s.job({
    reader: { filter: { email: { $ne: 'boss@example.com' } } },
    transform: [{ use: 'mask', fields: ['email'] }],
    writer: { username: 'loader', password: 'opensesame' },
  });
  await succeed(s, job);

  expect(await copyText(s)).not.toMatch(/example|opensesame/);
  expect(await s.sql(`SELECT name FROM _tidemark WHERE kind = 'fingerprints'`)).toEqual([]);
});

const NUMBERING = `
export const stateful = true;
export default async function (doc, { state, run, isRepeat }) {
  if (run.dryRun) return doc;
  if (!isRepeat) await state.set('seen', [...((await state.get('seen')) ?? []), doc.note]);
  return { ...doc, number: (await state.get('seen')).length };
}`;

const SHARING = `
export default async function (doc, { shared, run }) {
  if (!run.dryRun) await shared.update('last', () => doc.note);
  return doc;
}`;

test.each([
  ['own', NUMBERING],
  ['shared', SHARING],
])("a step's %s state stays out, and another host refuses to go on without it", async (_, script) => {
  const s = await scenario();
  await keepAllVersions(s);
  await seed(s, [{ _id: 1, note: 'private', updateDate: at(0) }]);
  put(s, 'step.mjs', script);
  const job = s.job({ transform: [{ use: 'script', file: 'step.mjs' }] });
  await succeed(s, job, ...on(s, 'a'));

  expect(await copyText(s)).not.toContain('private');
  expect(await refusal(s, job, ...on(s, 'b'))).toContain('state.copyPluginState: true');
  await succeed(s, job, ...on(s, 'a'));
  expect((await commandOn(s, 'b', 'state reset', job, '--yes')).status).toBe(0);
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ written: 1 });
});

test("with `copyPluginState`, a step's state moves from host to host", async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  put(s, 'step.mjs', NUMBERING);
  const transform = [{ use: 'script', file: 'step.mjs' }];
  await succeed(s, s.job({ transform }), ...on(s, 'a'));
  await refusal(s, s.job({ transform }), ...on(s, 'b'));
  const job = s.job({ transform, state: { copyPluginState: true } });
  await succeed(s, job, ...on(s, 'a'));

  for (const [id, host] of [
    [3, 'b'],
    [4, 'c'],
    [5, 'a'],
  ] as const) {
    await s.orders.insertMany(dated([id]));
    await succeed(s, job, ...on(s, host));
  }
  expect(await column(s, 'toInt32(number)')).toEqual([1, 2, 3, 4, 5]);
});

test("dismissing a reject on another host leaves a step's own and shared state where they are", async () => {
  const s = await scenario();
  await seed(s, [
    { ...misfit('a'), note: 'first' },
    { ...misfit('b', 1), note: 'second' },
  ]);
  put(s, 'step.mjs', NUMBERING);
  put(s, 'sharing.mjs', SHARING);
  const job = s.job({
    transform: ['step.mjs', 'sharing.mjs'].map((file) => ({ use: 'script', file })),
    writer: { columns: { ...SMALL_AMOUNTS.columns, number: 'Nullable(Int32)' } },
    errorLimit: { records: 1 },
  });
  await succeed(s, job, ...on(s, 'server'));
  expect(await resultOn(s, 'laptop', 'rejects dismiss', job)).toMatchObject({ dismissed: 1 });
  expect(await resultOn(s, 'server', 'rejects list', job)).toMatchObject({ total: 0 });

  await succeed(s, job, ...on(s, 'server'));
  const { streams, shared } = await resultOn(s, 'server', 'state export', job, '--local');
  expect(streams[0].rejects).toMatchObject([{ status: 'dismissed' }]);
  expect(streams[0].areas).toContainEqual(expect.objectContaining({ json: '["first","second"]' }));
  expect(shared).toEqual({ last: 'second' });
});

test('a copy that says "masked" does not hide that a run without it has written clear values', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const masking = () => s.job({ transform: [{ use: 'mask', fields: ['note'] }] });
  await succeed(s, masking(), ...on(s, 'a'));
  await succeed(s, s.job({ state: { copy: false } }), ...on(s, 'b'));

  for (const host of ['c', 'c']) expect(await refusal(s, masking(), ...on(s, host))).toContain('--full');
  await succeed(s, masking(), '--full', ...on(s, 'd'));
  await succeed(s, masking(), ...on(s, 'e'));
  expect(await s.sql(`SELECT _id FROM _tidemark_orders WHERE note = 'new'`)).toEqual([]);
});

test('rejects that the table has lost are found again on an empty disk, and written again by the host that has them', async () => {
  const s = await scenario();
  await seed(s, [misfit('a'), { ...misfit('b', 1), updateDate: at(3600) }]);
  const job = s.job({ writer: SMALL_AMOUNTS, errorLimit: { records: 1 }, audit: false });
  const loseRejects = () =>
    s.sql(`ALTER TABLE _tidemark DELETE WHERE kind = 'rejects' SETTINGS mutations_sync = 1`);
  await succeed(s, job, ...on(s, 'a'));
  await loseRejects();
  await succeed(s, job, ...on(s, 'a'));
  expect(await resultOn(s, 'b', 'rejects list', job)).toMatchObject({ total: 1 });

  await loseRejects();
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ read: 2, rejected: 1 });
});

test('a dismissal with --local holds, although another host has written the stream before it', async () => {
  const s = await scenario();
  await seed(s, [misfit('a')]);
  const job = s.job({ writer: SMALL_AMOUNTS });
  for (const host of ['a', 'b']) expect((await s.run(job, ...on(s, host))).status).toBe(1);
  await resultOn(s, 'a', 'rejects dismiss', job, '--local');
  for (const host of ['a', 'c']) await succeed(s, job, ...on(s, host));
});
