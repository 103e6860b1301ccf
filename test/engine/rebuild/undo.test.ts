import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, column, ids, range, succeed } from '../../support/steps.js';
import {
  expectMatch,
  loadAndReorder,
  orders,
  rebuild,
  refusedRebuild,
  startHeld,
  tableInUse,
  tables,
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

  expect((await rebuild(s, job, '--undo')).tables[0].outcome).toBe('discarded');

  expect(await tables(s)).toEqual(['_tidemark_orders', 'orders']);
  expect((await s.cli(['state', 'show', '--json'])).stdout).not.toContain('rebuild');
  expect(await succeed(s, job)).toMatchObject({ written: 0, warnings: [] });
});
