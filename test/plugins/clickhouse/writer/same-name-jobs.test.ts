import { expect, test } from 'vitest';
import { startClickHouse } from '../../../../scripts/servers/clickhouse.js';
import { forThisTest, scenario } from '../../../support/index.js';
import { loseState } from '../../../support/state-copy.js';
import { dated, seed, succeed } from '../../../support/steps.js';
import { direct } from '../direct.js';

const REFUSED = { status: 2, json: { error: expect.stringMatching(/writer\.source.*--adopt-state/s) } };

test.each([
  ['is its own', { collection: 'orders' }],
  ['is shared', { collections: ['orders'] }],
])('a second job of the same name is refused until it has a label, where the table %s', async (_, reader) => {
  const s = await scenario({ mongodb: {} });
  for (const region of ['eu', 'us'])
    await s.mongo
      .db(region)
      .collection('orders')
      .insertOne({ ...dated([1])[0], region });
  const job = (database: string, source?: string) =>
    s.job(
      { reader: { ...reader, database }, writer: { table: 'orders', source } },
      `${database}/orders.yaml`,
    );
  const regions = () => s.sql('SELECT region FROM orders FINAL ORDER BY region');
  await succeed(s, job('eu'));

  // The first refusal must not teach its state the table.
  expect(await s.run(job('us'))).toMatchObject(REFUSED);
  expect(await s.run(job('us'))).toMatchObject(REFUSED);
  expect(await regions()).toEqual([{ region: 'eu' }]);

  await succeed(s, job('us', 'us'));
  await succeed(s, job('eu'), '--full');
  expect(await regions()).toEqual([{ region: 'eu' }, { region: 'us' }]);
});

test('a moved source keeps its table, and needs --adopt-state once if the state is lost too', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job();
  await succeed(s, job);
  await loseState(s);
  await succeed(s, job);
  await s.proxyMongo();
  await succeed(s, job);

  await loseState(s);
  expect(await s.run(job)).toMatchObject(REFUSED);
  await succeed(s, job, '--adopt-state');

  await succeed(s, job, '--full');
  expect(await s.sql('SELECT count() AS n FROM orders FINAL')).toEqual([{ n: 1 }]);
});

test('of two jobs of one name that both found no table, the second is refused', async () => {
  const { inspect } = await direct();
  const from = (name: string) =>
    inspect([{ _id: 1 }], { stream: { source: { address: 'source', name, instance: null } } });
  const [eu, us] = [await from('eu.t'), await from('us.t')];

  await eu.destination.prepare();

  await expect(us.destination.prepare()).rejects.toMatchObject({ kind: 'refused' });
});

test('a user who may not ALTER can still add a stream to a shared table', async () => {
  const users = { app: { password: 'secret', grants: ['SELECT, INSERT ON *.*'] } };
  const { load, sql } = await direct(forThisTest(await startClickHouse({ users })).url);
  await load([{ _id: 1 }], { source: 'first' });

  await load([{ _id: 1 }], { username: 'app', password: 'secret' });

  expect(await sql('SELECT _source FROM t FINAL ORDER BY _source')).toEqual([
    { _source: 'first' },
    { _source: 'job/t' },
  ]);
});
