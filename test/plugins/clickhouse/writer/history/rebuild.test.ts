import { expect, test } from 'vitest';
import { scenario } from '../../../../support/scenario.js';
import { type Scenario, seed, succeed } from '../../../../support/steps.js';
import { change, historyJob, hour, order, remove, states, STORAGE } from './support.js';

async function rebuild(s: Scenario, job: string, ...args: string[]) {
  const { status, json } = await s.cli(['rebuild', job, '--json', ...args]);
  expect({ status, error: json.error }).toEqual({ status: 0, error: null });
}

test('a rebuild and its undo add no state, and a change that the rebuild has read gets its own', async () => {
  const s = await scenario();
  await seed(
    s,
    [1, 2].map((id) => order(id, 'A', 1, { address: { city: 'Oslo' } })),
  );
  const before = { writer: { subdocuments: 'text' } };
  await succeed(s, historyJob(s, before));
  await change(s, 2, { status: 'B', updateDate: hour(2) });

  const job = historyJob(s, { writer: { subdocuments: 'typed', orderBy: 'status' } });
  await rebuild(s, job);
  const expected = [
    [1, 'A', 1, null],
    [2, 'A', 1, 2],
    [2, 'B', 2, null],
  ];
  expect(await states(s)).toEqual(expected);
  const cities = async (value: string) => (await states(s, value)).map(([, city]) => city);
  expect(await cities('address.city')).toEqual(['Oslo', null, 'Oslo']);
  expect(await cities('address_before_1')).toEqual([null, '{"city":"Oslo"}', null]);
  await succeed(s, job, '--full');
  expect(await states(s)).toEqual(expected);

  await rebuild(s, historyJob(s, before), '--undo');
  await change(s, 1, { status: 'C', updateDate: hour(3) });
  await succeed(s, historyJob(s, before), '--full');
  expect(await states(s)).toEqual([[1, 'A', 1, 3], [1, 'C', 3, null], ...expected.slice(1)]);
  expect(await cities('address')).toEqual(['{"city":"Oslo"}', '{"city":"Oslo"}', null, '{"city":"Oslo"}']);
});

test('without a cursor, the run after a rebuild tells a change from a new type', async () => {
  const s = await scenario();
  await seed(
    s,
    [1, 2, 3].map((id) => order(id, 'A', 1, { count: 7 })),
  );
  const edit = { incremental: null, deletes: { hard: 'mirror' } };
  await succeed(s, historyJob(s, edit));
  await change(s, 2, { status: 'B' });
  await remove(s, 3);
  const job = historyJob(s, { ...edit, writer: { overrides: { count: 'String' } } });
  await rebuild(s, job);
  await succeed(s, job);
  expect(await states(s, '[status, count]')).toEqual([
    [1, ['A', '7'], 'read', null],
    [2, ['A', '7'], 'read', 'read'],
    [2, ['B', '7'], 'read', null],
    [3, ['A', '7'], 'read', 'read'],
  ]);
});

test('the history follows a key of another type, unless a key in it does not fit', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 1), order(300, 'A', 1)]);
  const deletes = { hard: 'mirror' };
  const typed = (type: string) =>
    historyJob(s, { deletes, writer: { history: { ttl: '36500d' }, overrides: { _id: type } } });
  await succeed(s, typed('Int64'));
  await rebuild(s, typed('UInt16'));
  await change(s, 1, { status: 'B', updateDate: hour(2) });
  await remove(s, 300);
  await succeed(s, typed('UInt16'));
  expect((await states(s)).slice(0, 3)).toEqual([
    [1, 'A', 1, 2],
    [1, 'B', 2, null],
    [2, 'A', 1, null],
  ]);
  expect(await s.sql('SELECT DISTINCT toTypeName(_id) AS type FROM orders_history')).toEqual([
    { type: 'UInt16' },
  ]);

  for (const name of ['orders', '_tidemark2_orders']) await s.sql(`DROP TABLE IF EXISTS ${name}`);
  await s.sql(
    'CREATE TABLE orders (_id UInt8, status String, _version UInt64) ENGINE = ReplacingMergeTree(_version) ORDER BY _id',
  );
  const job = historyJob(s);
  await s.cli(['state', 'reset', job, '--yes']);
  const { status, json } = await s.run(job);
  expect([status, json.written]).toEqual([1, 0]);
  const [statement] = /RENAME TABLE [^;]*/.exec(json.error)!;
  expect(statement).toContain(STORAGE);
  await s.sql(statement);
  await succeed(s, job);
  expect(await states(s)).toEqual([
    [1, 'B', 2, null],
    [2, 'A', 1, null],
  ]);
});

test('a change that left the cursor alone gets its own state, also if the rebuild changes the columns', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 9)]);
  await succeed(s, historyJob(s));
  await s.orders.updateOne({ _id: 1 }, { $set: { status: 'B' } });
  const job = historyJob(s, { writer: { orderBy: 'status' } });

  await rebuild(s, job);
  await succeed(s, job);

  expect(await states(s)).toEqual([
    [1, 'A', 1, 'read'],
    [1, 'B', 'read', null],
    [2, 'A', 9, null],
  ]);
});
