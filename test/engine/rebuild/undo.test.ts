import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, column, ids, range, seed, succeed } from '../../support/steps.js';
import {
  expectMatch,
  loadAndReorder,
  orders,
  rebuild,
  refusedRebuild,
  startHeld,
  tableInUse,
  tables,
  tryRebuild,
} from './steps.js';

test.for([{}, { table: 'orders' }])(
  'an undo returns to the old table of %j, and catches it up',
  async (writer) => {
    const s = await scenario();
    const settings = { deletes: { hard: 'keep', field: 'isDeleted' }, writer };
    const job = await loadAndReorder(s, settings);
    const { uuid } = await tableInUse(s);
    await rebuild(s, job);
    await s.orders.insertMany(orders([10, 11]));
    await s.orders.updateOne({ _id: 1 }, { $set: { status: 'sent', fresh: 5, updateDate: at(12 * 3600) } });
    await s.orders.updateOne({ _id: 2 }, { $set: { isDeleted: true, updateDate: at(12 * 3600) } });
    await succeed(s, job);
    // Only the table that is given up has this row.
    await s.orders.deleteOne({ _id: 10 });

    expect(await refusedRebuild(s, job, '--undo')).toContain('Put the job back');
    const restored = s.job(settings);
    expect((await rebuild(s, restored, '--undo')).tables[0].counts.carried).toBe(1);

    expect(await tableInUse(s)).toMatchObject({ uuid, sorting_key: '_id' });
    expect(await succeed(s, restored)).toMatchObject({ warnings: [], audit: { repaired: 0, deleted: 0 } });
    expect(await ids(s)).toEqual([0, 1, ...range(9, 3)]);
    expect((await column(s, '(status, fresh)'))[1]).toMatchObject(['sent', expect.anything()]);
    await expectMatch(s, restored);
    expect(await refusedRebuild(s, restored, '--undo')).toContain('has no old table to return to');
  },
);

test('an undo gives an unfinished rebuild up', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const held = await startHeld(s, proxy, await loadAndReorder(s));
  await held.kill();
  const job = s.job();
  expect((await s.cli(['check', job])).stdout).toContain('has an unfinished rebuild');

  expect((await rebuild(s, job, '--undo')).tables[0].outcome).toBe('discarded');

  expect(await tables(s)).toEqual(['_tidemark_orders', 'orders']);
  expect((await s.cli(['state', 'show', '--json'])).stdout).not.toContain('rebuild');
  expect(await succeed(s, job)).toMatchObject({ written: 0, warnings: [] });
});

test('an undo to the text layout keeps its own rows for deleted documents, and names those that it cannot take', async () => {
  const s = await scenario();
  const job = (subdocuments: string) => s.job({ deletes: { hard: 'keep' }, writer: { subdocuments } });
  await seed(s, orders(range(3)));
  await succeed(s, job('text'));
  await rebuild(s, job('typed'));
  await s.orders.insertMany(orders([7]));
  await succeed(s, job('typed'));
  await s.orders.deleteMany({ _id: { $in: [1, 7] } });

  const { json } = await tryRebuild(s, job('text'), '--undo');
  await s.sql('DELETE FROM _tidemark2_orders WHERE _id = 7');
  await rebuild(s, job('text'), '--undo');

  expect(json.error).toMatch(
    /1 row .* would lose a value in customer.city.*keys are \['7'\].*delete those rows/s,
  );
  expect(await column(s, 'customer')).toEqual(range(3).map((id) => `{"city":"city ${id}"}`));
});

test.for([
  ['another job', '_source'],
  ['another type of key', '_id_type'],
])('an undo is refused once %s has joined the table', async ([, name]) => {
  const s = await scenario();
  const own = { writer: { table: 'facts', overrides: { _id: 'String' } } };
  await rebuild(s, await loadAndReorder(s, own));
  await seed(s, [{ ...orders([20])[0], _id: 'text' }], name === '_source' ? 'north' : 'orders');
  const north = { reader: { collection: 'north' }, writer: { table: 'facts', source: 'north' } };
  await succeed(s, name === '_source' ? s.job(north, 'jobs/north.yaml') : 'jobs/orders.yaml');

  expect(await refusedRebuild(s, s.job(own), '--undo')).toContain(`tells its rows apart by ${name}`);
  await rebuild(s, s.job(own));

  expect(await column(s, '_id', 'facts')).toEqual([...range(10).map(String), 'text']);
});

test('an undo that would lose an index is refused with the statement that adds it', async () => {
  const s = await scenario();
  await rebuild(s, await loadAndReorder(s));
  await s.sql('ALTER TABLE _tidemark2_orders ADD INDEX by_total total TYPE minmax GRANULARITY 4');

  const message = await refusedRebuild(s, s.job(), '--undo');
  await s.sql(/ALTER TABLE .*(?=;)/.exec(message)![0]);
  await rebuild(s, s.job(), '--undo');

  expect((await tableInUse(s)).create_table_query).toContain('INDEX by_total');
});
