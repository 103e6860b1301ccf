import { expect, test } from 'vitest';
import type { PartialJob } from '../../support/job-file.js';
import { dated, seed, streamOf, succeed } from '../../support/steps.js';
import { ordersScenario } from '../orders.js';
import { allIds, count, plainTable, SWAP, TRUNCATE } from './script-steps.js';

const ALL = [1, 2, 3, 4, 5, 6];

/** The streams a, b and c, of two documents each, in one insert each. */
async function threeStreams(settings: PartialJob) {
  const s = await ordersScenario(0, { incremental: null, reader: { collections: ['?'] }, ...settings });
  for (const [index, name] of ['a', 'b', 'c'].entries())
    await seed(s, dated(ALL.slice(index * 2, index * 2 + 2)), name);
  return s;
}

const shared = { table: 'orders', preSql: TRUNCATE, columns: { _id: 'Int32' } };

test.each(['a plain MergeTree', 'a created table'])(
  'streams that share %s share its preSql, also after a kill',
  async (kind) => {
    const s = await threeStreams({ writer: shared });
    if (kind === 'a plain MergeTree') await plainTable(s);
    await succeed(s, s.file);
    expect(await allIds(s)).toEqual(ALL);
    await s.killAt(2);

    // A resume could double rows in the plain table, so all streams start again there.
    const resumed = kind === 'a created table';
    expect(streamOf(await succeed(s, s.file), 'a')).toMatchObject({ resumed, written: resumed ? 0 : 2 });
    expect(count(s.proxy, 'TRUNCATE')).toBe(resumed ? 2 : 3);
    expect(await allIds(s)).toEqual(ALL);
  },
);

test('postSql waits for every stream, and runs once', async () => {
  const s = await threeStreams({
    channels: 3,
    writer: { ...shared, postSql: SWAP, columns: { _id: 'Int32', amount: 'UInt8' } },
  });
  await plainTable(s);
  await plainTable(s, 'live');
  await s.db.collection('b').updateMany({}, { $set: { amount: 999 } });
  expect((await s.sync('run')).status).toBe(1);
  expect(await allIds(s, 'live')).toEqual([]);

  await s.db.collection('b').updateMany({}, { $set: { amount: 1 } });
  await succeed(s, s.file);
  expect(await allIds(s, 'live')).toEqual(ALL);
  expect([count(s.proxy, 'TRUNCATE'), count(s.proxy, 'EXCHANGE')]).toEqual([1, 1]);
});

test('when one stream starts over, all do', async () => {
  const s = await threeStreams({ writer: shared });
  await plainTable(s);
  await s.killAt(3);
  expect((await s.sync('state reset', '--stream', 'b', '--yes')).status).toBe(0);
  expect((await succeed(s, s.file)).written).toBe(6);
  expect(await allIds(s)).toEqual(ALL);
});

test('nothing is erased unless every stream can be copied again', async () => {
  const s = await threeStreams({ writer: shared });
  await succeed(s, s.file);
  expect(await s.sync('run', '--stream', 'a')).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('with b, c') },
  });

  const streams = { c: { incremental: { cursor: 'updateDate' }, writer: { preSql: null } } };
  s.jobWith({ incremental: null, reader: { collections: ['?'] }, writer: shared, streams });
  const { findings } = (await s.sync('check')).json;
  expect(findings).toContainEqual(expect.objectContaining({ rule: 'presql-erases', stream: 'c' }));
  expect((await s.sync('run')).status).toBe(2);
  expect(count(s.proxy, 'TRUNCATE')).toBe(1);
});

test("a statement that names one stream's table runs before that stream, and once", async () => {
  const s = await threeStreams({ writer: { preSql: 'TRUNCATE TABLE a', columns: { _id: 'Int32' } } });
  await succeed(s, s.file);
  expect(await allIds(s, 'a')).toEqual([1, 2]);
  expect(count(s.proxy, 'TRUNCATE')).toBe(1);
});

test('streams with tables of their own do not hold each other back', async () => {
  const s = await threeStreams({ writer: { preSql: TRUNCATE, columns: { _id: 'Int32', amount: 'UInt8' } } });
  await s.db.collection('b').updateMany({}, { $set: { amount: 999 } });
  await s.sync('run');
  await s.db.collection('c').deleteMany({ note: 'new' });
  expect((await s.sync('run')).json.streams.map(({ status }: { status: string }) => status)).toEqual([
    'succeeded',
    'failed',
    'succeeded',
  ]);
  expect(await allIds(s, 'c')).toEqual([]);
  await succeed(s, s.file, '--stream', 'a');
  expect(await allIds(s, 'a')).toEqual([1, 2]);
});
