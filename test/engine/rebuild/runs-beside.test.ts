import { expect, test } from 'vitest';
import { on, resultOn } from '../../state/copy/hosts.js';
import { faults, scenario, waitFor } from '../../support/index.js';
import { at, column, ids, range, seed, succeed } from '../../support/steps.js';
import { arrived, sharedReplicaSet } from '../follow/steps.js';
import { expectMatch, loadAndReorder, orders, rebuild, reordered, startHeld, tableInUse } from './steps.js';

const replicaSet = sharedReplicaSet();

test('runs of the edited job keep the old table fresh, and the new one gets all that they wrote', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  const held = await startHeld(s, proxy, job);

  await s.orders.insertMany(orders([10]));
  await s.orders.updateOne({ _id: 1 }, { $set: { status: 'sent', fresh: 1, updateDate: at(11 * 3600) } });
  // Only a comparison finds these two changes.
  await s.orders.updateOne({ _id: 2 }, { $set: { status: 'lost' } });
  await s.orders.deleteOne({ _id: 3 });
  expect((await succeed(s, job)).warnings).toContainEqual(
    expect.stringContaining('when its rebuild has finished'),
  );
  await resultOn(s, 'state', 'verify', job, '--repair');
  const expected = await s.sql('SELECT _id, status, fresh FROM orders ORDER BY _id');
  expect((await tableInUse(s)).sorting_key).toBe('_id');
  held.release();

  expect(await held.done).toMatchObject({ status: 0, json: { warnings: [] } });
  expect((await tableInUse(s)).sorting_key).toBe('status, _id');
  expect(expected).toHaveLength(10);
  expect(await s.sql('SELECT _id, status, fresh FROM orders ORDER BY _id')).toEqual(expected);
  expect(await succeed(s, job)).toMatchObject({ warnings: [], audit: { repaired: 0, deleted: 0 } });
  await expectMatch(s, job);
});

test('another host continues from the copy of the state that the swap has updated', async () => {
  const s = await scenario();
  await seed(s, orders(range(10)));
  await succeed(s, s.job(), ...on(s, 'a'));
  const job = s.job(reordered());

  await rebuild(s, job, ...on(s, 'b'));

  for (const host of ['a', 'c'])
    expect(await succeed(s, job, ...on(s, host))).toMatchObject({ read: 1, warnings: [] });
});

test.for(['a', 'b'])(
  'a follower on host a gives its lock to a rebuild on host %s, and goes on',
  async (host) => {
    const s = await replicaSet();
    const settings = { incremental: { followDelay: '50ms' } };
    await s.orders.insertMany(orders(range(3)));
    const follower = s.start(['run', s.changes(settings), '--follow', '--json', ...on(s, 'a')]);
    await waitFor('the follower', () => follower.output.stderr.includes('Following'));
    const job = s.changes(reordered(settings));

    await rebuild(s, job, ...on(s, host));
    await s.orders.updateOne({ _id: 1 }, { $set: { status: 'sent' } });
    await s.orders.deleteOne({ _id: 0 });

    await arrived(s, [1, 2]);
    await waitFor('the update', async () => String(await column(s, 'status')) === 'sent,open');
    expect((await tableInUse(s)).sorting_key).toBe('status, _id');
    follower.signal('SIGTERM');
    const { status, json, stderr } = await follower.done;
    expect({ status, warnings: json.warnings }).toEqual({ status: 143, warnings: [] });
    expect(stderr).toContain("asks for the job's lock");
    expect(stderr.match(/Starting the first load/g)).toHaveLength(1);
  },
);

test('a run of another job that began before the swap fails, and its rows arrive with the next', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = await loadAndReorder(s);
  const north = { reader: { collection: 'north' }, writer: { table: 'orders', source: 'north' } };
  const other = s.job(north, 'jobs/north.yaml');
  await seed(s, orders([20]), 'north');
  await succeed(s, other);
  await seed(s, orders([21]), 'north');
  const held = faults.hold();
  const stall = proxy.onInsert(1, held);
  const late = s.start(['run', other, '--json']);
  await stall.reached();

  await rebuild(s, job);
  held.release();

  expect(await late.done).toMatchObject({
    status: 1,
    json: { error: expect.stringContaining('A rebuild has replaced') },
  });
  await succeed(s, other);
  expect(await ids(s)).toEqual([...range(10), 20, 21]);
});

test('with a hashed key, what a run writes in the old types is read from its document again', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const job = (type: string) =>
    s.job({
      incremental: null,
      transform: [{ use: 'hash', fields: ['_id'], secret: 'none' }],
      writer: { overrides: { ratio: { type, onLoss: 'round' } } },
    });
  await seed(
    s,
    range(3).map((_id) => ({ _id, ratio: 0.123456789 })),
  );
  await succeed(s, job('Float32'));
  const held = await startHeld(s, proxy, job('Float64'));
  await succeed(s, job('Float64'));
  held.release();

  expect(await held.done).toMatchObject({ status: 0, json: { tables: [{ counts: { carried: 0 } }] } });
  expect(await column(s, 'ratio')).toEqual([0.123456789, 0.123456789, 0.123456789]);
});
