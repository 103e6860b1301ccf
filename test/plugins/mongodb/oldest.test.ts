import { expect, test } from 'vitest';
import { findMongod } from '../../../scripts/servers/mongod-binary.js';
import { scenario } from '../../support/index.js';
import { at, column, dated, EAGER, ids, killAfter, range, seed, succeed } from '../../support/steps.js';

/** Of those that are supported, conda-forge has none older. */
const OLDEST = '5.0';

test(`on MongoDB ${OLDEST} a load resumes, and a cursor, a change stream, verify and the writer work`, async ({
  skip,
}) => {
  await findMongod(OLDEST).catch((error) => (process.env.CI ? Promise.reject(error) : skip(error.message)));
  const s = await scenario({ mongodb: { version: OLDEST, replicas: 1 } });
  expect((await s.db.admin().serverInfo()).version).toMatch(new RegExp(`^${OLDEST}`));
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(30)));
  const byCursor = s.job({ reader: { batchSize: 10 }, state: EAGER });
  const byChanges = s.job(
    { incremental: { cursor: undefined, changeStream: true }, writer: { table: 'live' } },
    'jobs/live.yaml',
  );
  const copy = s.job(
    { writer: { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copy' } },
    'jobs/copy.yaml',
  );

  expect((await s.cli(['check', byCursor, byChanges, copy])).status).toBe(0);
  await killAfter(s, proxy, byCursor, 1);
  expect(await succeed(s, byCursor)).toMatchObject({ resumed: true });
  await succeed(s, byChanges);
  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'edited', updateDate: at(200_000) } });
  expect(await succeed(s, byCursor)).toMatchObject({ written: 1 });
  expect((await s.cli(['verify', byCursor])).status).toBe(0);
  await s.orders.deleteOne({ _id: 0 });
  await succeed(s, byChanges);
  await succeed(s, copy);

  expect(await ids(s)).toEqual(range(30));
  expect(await column(s, 'note', 'live')).toEqual(['edited', ...Array(28).fill('new')]);
  expect(await s.db.collection('copy').find().sort('_id').toArray()).toEqual(
    await s.orders.find().sort('_id').toArray(),
  );
});
