// A changed document that the steps no longer pass loses its row in the run that reads it.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { sqlDatabase } from '../../support/sql.js';
import { loseState } from '../../support/state-copy.js';
import { at, column, dated, ids, range, type Scenario, seed, succeed } from '../../support/steps.js';
import { sharedReplicaSet } from '../follow/steps.js';
import { graph, put, source, table } from '../task/graph-steps.js';
import { KEEP, MIRROR, only } from './steps.js';

const onReplicaSet = sharedReplicaSet();
const IS_NEW = { use: 'filter', where: { note: 'new' } };

async function fourOrders() {
  const s = await scenario();
  await seed(s, dated(range(4)));
  return s;
}

let hour = 100;
const change = (s: Scenario, changed: number[], fields: object) =>
  s.db
    .collection<{ _id: number }>('orders')
    .updateMany({ _id: { $in: changed } }, { $set: { ...fields, updateDate: at(3600 * hour++) } });

test.each([
  ['filter', IS_NEW],
  ['filterOut', { use: 'filterOut', field: 'note', operator: '=', value: 'old' }],
  ['script', { use: 'script', file: 'new.mjs' }],
])('%s: the rows go whatever their share, and count as filtered', async (_, step) => {
  const s = await fourOrders();
  put(s, 'new.mjs', "export default (doc) => (doc.note === 'new' ? doc : null);");
  const job = s.job({ transform: [step] });
  await succeed(s, job);
  await change(s, [0, 1, 2], { note: 'old' });
  await seed(s, [{ _id: 9, note: 'old', updateDate: at(3600 * hour++) }]);

  const result = await succeed(s, job);

  expect(result).toMatchObject({ filtered: 4, written: 0, deleted: 0, audit: { deleted: 0 } });
  expect(Object.values(result.streams[0].steps)).toEqual([{ passed: 0, filtered: 4, failed: 0 }]);
  expect(await ids(s)).toEqual([3]);
  expect(await s.sql('SELECT _id FROM _tidemark_orders WHERE _id = 9')).toEqual([]);
});

test('a first load sends no deletion', async () => {
  const s = await fourOrders();
  const proxy = await s.proxyClickHouse();
  await succeed(s, s.job({ ...only({ _id: { $lt: 2 } }), channels: 1 }));
  expect(proxy.inserts.map(({ query }) => query)).toEqual([expect.not.stringContaining('SELECT')]);
});

test('later steps change the key of the deletion, and forget the document', async () => {
  const s = await fourOrders();
  s.env.SECRET = 'a secret that is long enough';
  const hash = { use: 'hash', fields: ['_id'], secret: '${SECRET}' };
  const job = s.job({ transform: [IS_NEW, hash, { use: 'changed', fields: ['note'] }] });
  await succeed(s, job);
  const before = await column(s, '_id');

  await change(s, [1], { note: 'old' });
  expect(await succeed(s, job)).toMatchObject({ audit: { deleted: 0 } });
  expect(await column(s, '_id')).toHaveLength(3);

  await change(s, [1], { note: 'new' });
  expect(await succeed(s, job)).toMatchObject({ written: 1 });
  expect(await column(s, '_id')).toEqual(before);
});

test('a document that takes another route moves, and keeps its row where both routes lead', async () => {
  const s = await fourOrders();
  const job = graph(s, {
    reader: source(s),
    split: { use: 'route', inputs: ['reader'], routes: { new: { note: 'new' }, old: { note: 'old' } } },
    fresh: table(s, 'fresh', ['split.new']),
    stale: table(s, 'stale', ['split.old']),
    both: table(s, 'both', ['split.new', 'split.old']),
  });
  await succeed(s, job);
  await change(s, [0], { note: 'old' });
  await change(s, [1], { note: 'other' });

  expect(await succeed(s, job)).toMatchObject({ deleted: 0, audit: { deleted: 0, repaired: 0 } });

  expect([await ids(s, 'fresh'), await ids(s, 'stale'), await ids(s, 'both')]).toEqual([
    [2, 3],
    [0],
    [0, 2, 3],
  ]);
  expect(await s.sql('SELECT _id FROM both WHERE _deleted AND _id = 0')).toEqual([]);
});

test.each([
  ['drops as unchanged', { use: 'changed', fields: ['_id'] }],
  ['rejects', { use: 'script', file: 'strict.mjs' }],
])('a document that another branch %s keeps its row', async (_, step) => {
  const s = await fourOrders();
  put(
    s,
    'strict.mjs',
    "export default (doc) => { if (doc.note === 'old') throw new Error('no'); return doc; };",
  );
  const nodes = {
    reader: source(s),
    left: { ...IS_NEW, inputs: ['reader'] },
    right: { ...step, inputs: ['reader'] },
    writer: table(s, 'orders', ['left', 'right']),
  };
  const job = graph(s, nodes, { errorLimit: { records: 1 } });
  await succeed(s, job);
  await change(s, [0], { note: 'old' });

  await succeed(s, job);

  expect(await s.sql('SELECT _id FROM orders WHERE _deleted')).toEqual([]);
  expect(await ids(s)).toEqual(range(4));
});

test('under `keep` the row goes only while the filter is the one that chose the rows', async () => {
  const s = await fourOrders();
  await succeed(s, s.job({ transform: [IS_NEW], ...KEEP }));
  await change(s, [0], { note: 'old' });
  await succeed(s, s.job({ transform: [IS_NEW], ...KEEP }));
  expect(await ids(s)).toEqual([1, 2, 3]);

  await succeed(s, s.job({ ...only({ note: 'old' }), ...KEEP }), '--full');
  expect(await ids(s)).toEqual(range(4));
});

test("under `keep`, two jobs that divide one collection leave each other's rows alone", async () => {
  const s = await fourOrders();
  const part = (rest: number) =>
    s.job({ ...only({ _id: { $mod: [2, rest] } }), ...KEEP }, `jobs/part${rest}.yaml`);
  await succeed(s, part(0));
  await succeed(s, part(1));

  // Without its state, the first job writes above every version in the table.
  await loseState(s);
  await succeed(s, part(0));

  expect(await ids(s)).toEqual(range(4));
});

test('a table without a note loses no row unasked', async () => {
  const s = await fourOrders();
  const job = (rest = {}) => s.job({ transform: [IS_NEW], ...rest });
  await succeed(s, job());
  await s.sql("ALTER TABLE _tidemark_orders COMMENT COLUMN _deleted ''");
  await change(s, [0], { note: 'old' });
  await succeed(s, job(KEEP));
  expect(await ids(s)).toEqual(range(4));

  expect(await succeed(s, job(MIRROR), '--full')).toMatchObject({ audit: { deleted: 0 } });
  expect(await ids(s)).toEqual([1, 2, 3]);
});

test('a change stream takes the row out of PostgreSQL too', async () => {
  const s = await onReplicaSet();
  const { url, sql, database } = await sqlDatabase('postgres');
  await seed(s, dated(range(2)));
  const job = s.changes({ transform: [IS_NEW], writer: { use: 'postgres', url, database } });
  await succeed(s, job);
  await change(s, [0], { note: 'old' });

  expect(await succeed(s, job)).toMatchObject({ filtered: 1, deleted: 0 });

  expect(await sql('SELECT _id::int AS id FROM orders')).toEqual([{ id: 1 }]);
});

test('`keep` ignores the deletes of a change stream, and still carries soft deletes', async () => {
  const s = await onReplicaSet();
  await seed(s, dated(range(4)));
  const job = s.changes({ deletes: { hard: 'keep', field: 'deleted' } });
  await succeed(s, job);
  await s.orders.deleteOne({ _id: 0 });
  await change(s, [1], { deleted: true });

  expect(await succeed(s, job)).toMatchObject({ read: 1, deleted: 1 });
  expect(await ids(s)).toEqual([0, 2, 3]);

  await succeed(s, job, '--full');
  expect(await ids(s)).toEqual([0, 2, 3]);
});
