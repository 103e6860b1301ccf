// A history holds the values of every earlier state, and never merges them away.
import { expect, test } from 'vitest';
import { faults, scenario } from '../../support/index.js';
import { refusal, type Scenario, succeed } from '../../support/steps.js';
import {
  address,
  addresses,
  copied,
  emails,
  erased,
  expectCalm,
  makeOlder,
  people,
  placesOfAny,
  remove,
  searchable,
  update,
} from './steps.js';

const [TABLE, HISTORY] = ['_tidemark_orders', '_tidemark_orders_history'];
const writer = searchable({ history: true });
const masked = { writer, transform: [{ use: 'mask', fields: ['email'] }] };

/** Two people, of whom the first has had a second address. */
async function withTwoStates(s: Scenario, settings: object = {}) {
  const job = await copied(
    s,
    people([1, 2], () => ({ isGone: false })),
    { writer, ...settings },
  );
  await update(s, 1, { email: address('moved') });
  await succeed(s, job);
  expect(await placesOfAny(s, 1)).toEqual([TABLE, HISTORY]);
  return job;
}

test('all states of a document go, and a late insert adds none', async () => {
  const s = await scenario();
  const job = await withTwoStates(s);
  await s.sql(
    `CREATE TABLE late ENGINE = Memory AS SELECT * FROM ${HISTORY} FINAL WHERE _id = 1 AND _valid_to IS NULL`,
  );
  await remove(s, 1);

  expect((await erased(s, job, '--id', '1')).streams[0].tables).toMatchObject([
    { role: 'table' },
    { role: 'history' },
  ]);
  expect(await placesOfAny(s, 1, 'moved')).toEqual([]);
  await expectCalm(s, job);
  await s.sql(`INSERT INTO ${HISTORY} SELECT * FROM late`);
  expect(await emails(s, 'orders_history')).toEqual([address(2)]);
});

test('an insert of a killed run that arrives after the erasure shows nowhere', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await copied(s, people([1, 2]), { writer });
  await update(s, 1, { email: address('late') });
  const { promise: isErased, resolve: noteErased } = deferred();
  const { promise: hasArrived, resolve: noteArrived } = deferred();
  const stall = proxy.onInsert(1, async ({ deliverOnly }) => {
    await isErased;
    await deliverOnly();
    noteArrived();
  });
  const run = s.start(['run', job]);
  await stall.reached();
  await run.kill();
  await remove(s, 1);

  await erased(s, job, '--id', '1');
  noteErased();
  await hasArrived;
  expect([await emails(s), await emails(s, 'orders_history')]).toEqual([[address(2)], [address(2)]]);
});

test('the history of a job that no longer keeps one is erased too', async () => {
  const s = await scenario();
  await withTwoStates(s);
  await remove(s, 1);

  await erased(s, s.job({ writer: searchable() }), '--id', '1');
  expect(await placesOfAny(s, 1, 'moved')).toEqual([]);
});

test('--past leaves one state', async () => {
  const s = await scenario();
  const job = await withTwoStates(s);
  await update(s, 1, { email: address('nobody') });

  await erased(s, job, '--id', '1', '--past');
  expect(await placesOfAny(s, 1, 'moved')).toEqual([]);
  await expectCalm(s, job);
  expect(await emails(s, 'orders_history')).toEqual(addresses(2, 'nobody'));
});

test('in a shared table, the history of the other stream stays', async () => {
  const s = await scenario();
  await withTwoStates(s);
  await s.db.collection('guests').insertMany(people([1], () => ({ email: address('guest') })));
  await succeed(
    s,
    s.job(
      { reader: { collection: 'guests' }, incremental: null, writer: { ...writer, table: 'orders' } },
      'jobs/guests.yaml',
    ),
  );
  await remove(s, 1);

  await erased(s, s.job({ writer }), '--id', '1');
  expect(await placesOfAny(s, 1, 'moved')).toEqual([]);
  expect(await emails(s, 'orders_history')).toEqual(addresses(2, 'guest'));
});

test('`deletes.purge` erases the states of a document whose rows are merged away', async () => {
  const s = await scenario();
  const first = await withTwoStates(s, { deletes: { field: 'isGone' } });
  await update(s, 1, { isGone: true });
  await succeed(s, first);
  await s.sql(`OPTIMIZE TABLE ${TABLE} FINAL`);
  const job = s.job({ writer, deletes: { field: 'isGone', purge: '30d' } });
  await succeed(s, job);
  expect(await emails(s, 'orders_history')).toHaveLength(3);
  await makeOlder(s, 40);

  await succeed(s, s.job({ writer, deletes: { field: 'isGone', purge: '35d' } }));
  expect(await placesOfAny(s, 1, 'moved')).toEqual([]);
  expect(await emails(s, 'orders_history')).toEqual([address(2)]);
});

test('`deletes.purge` erases the states of a document without a tombstone, unless it has come back', async () => {
  const s = await scenario();
  const first = await copied(s, people([1, 2, 3, 4, 5]), { writer });
  await remove(s, 1, 2);
  await s.cli(['verify', first, '--repair']);
  await s.sql(`OPTIMIZE TABLE ${TABLE} FINAL`);
  await s.sql(`ALTER TABLE ${TABLE} DELETE WHERE _deleted SETTINGS mutations_sync = 1`);
  await makeOlder(s, 40, HISTORY);
  await s.orders.insertOne({ _id: 2 as never });
  await update(s, 2, { email: address('back') });

  await succeed(s, s.job({ writer: searchable(), deletes: { purge: '30d' } }));
  expect(await placesOfAny(s, 1)).toEqual([]);
  expect(await emails(s)).toEqual(addresses('back', 3, 4, 5));
});

test('`deletes.purge` counts from the deletion, however old the last state is, and a re-send does not renew it', async () => {
  const s = await scenario();
  const job = (purge: string) => s.job({ writer, deletes: { field: 'isGone', purge } });
  await withTwoStates(s, { deletes: { field: 'isGone' } });
  for (const table of [TABLE, HISTORY]) await makeOlder(s, 100, table);
  await update(s, 1, { isGone: true });

  await succeed(s, job('30d'));
  expect(await emails(s, 'orders_history')).toHaveLength(3);

  await makeOlder(s, 40, HISTORY);
  await succeed(s, job('35d'), '--full');
  expect(await emails(s, 'orders_history')).toEqual([address(2)]);
});

const HIDDEN = '*'.repeat(address(1).length);

test('after a new mask the history starts again, with one hidden state for each document', async () => {
  const s = await scenario();
  await withTwoStates(s);
  const job = s.job(masked);

  expect(await refusal(s, job)).toContain('It also empties the history');
  await succeed(s, job, '--full');
  expect(await placesOfAny(s, 1, 2, 'moved')).toEqual([]);
  expect(await emails(s, 'orders_history')).toEqual([HIDDEN, HIDDEN]);
  await expectCalm(s, job);
});

test('the same holds if that run is killed before its first row, and a document changes', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await withTwoStates(s);
  const job = s.job(masked);
  const stall = proxy.onInsert(1, faults.neverAnswer);
  const run = s.start(['run', job, '--full']);
  await stall.reached();
  await run.kill();
  await update(s, 1, { note: 'changed' });
  await remove(s, 2);

  await succeed(s, job);
  expect(await placesOfAny(s, 1, 2, 'moved')).toEqual([]);
  expect(await emails(s, 'orders_history')).toEqual([HIDDEN]);
});

test('the history of a table that was dropped is not emptied unasked, and is by --full', async () => {
  const s = await scenario();
  await withTwoStates(s);
  await s.sql('DROP VIEW orders');
  await s.sql(`DROP TABLE ${TABLE} SYNC`);
  const job = s.job(masked);
  await s.cli(['state', 'reset', job, '--yes']);

  expect(await refusal(s, job)).toContain('It also empties the history');
  await succeed(s, job, '--full');
  expect(await placesOfAny(s, 1, 2, 'moved')).toEqual([]);
  expect(await emails(s, 'orders_history')).toEqual([HIDDEN, HIDDEN]);
});

function deferred() {
  let resolve!: () => void;
  const promise = new Promise<void>((done) => (resolve = done));
  return { promise, resolve };
}
