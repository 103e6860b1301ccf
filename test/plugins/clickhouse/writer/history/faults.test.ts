import { expect, test } from 'vitest';
import { waitFor } from '../../../../../scripts/wait-for.js';
import { dropReply, type Fault, neverAnswer } from '../../../../support/clickhouse-faults.js';
import { isInsert, type SeenRequest } from '../../../../support/clickhouse-proxy.js';
import { scenario } from '../../../../support/scenario.js';
import { column, type Scenario, seed, succeed } from '../../../../support/steps.js';
import { change, historyJob, hour, order, remove, states, STORAGE, writesHistory } from './support.js';

type Proxy = Awaited<ReturnType<Scenario['proxyClickHouse']>>;

const writesTable = (request: SeenRequest) => isInsert(request) && !writesHistory(request);

const storeAndStall: Fault = ({ deliverOnly }) => deliverOnly();

/** Kills the command once the fault has met a chosen request. */
async function killAt(s: Scenario, proxy: Proxy, args: string[], isChosen: typeof writesTable, fault: Fault) {
  let isReached = false;
  const noting: Fault = async (exchange) => {
    await fault(exchange);
    isReached = true;
  };
  proxy.on((request) => isChosen(request) && noting);
  const command = s.start(args);
  await waitFor('the request', () => isReached);
  await command.kill();
  proxy.heal();
}

const MOMENTS = [
  ['before the history has the row', writesHistory, neverAnswer],
  ['when the history has the row', writesHistory, storeAndStall],
  ['before the table has the row', writesTable, neverAnswer],
  ['when the table has the row', writesTable, storeAndStall],
] as const;

test.each(MOMENTS)('a run, a repair and a deletion that are killed %s', async (_, isChosen, fault) => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 2), order(3, 'A', 3)]);
  const job = historyJob(s, { deletes: { hard: 'mirror' } });
  await succeed(s, job);
  const repair = ['verify', job, '--repair'];

  await change(s, 1, { status: 'B', updateDate: hour(4) });
  await killAt(s, proxy, ['run', job], isChosen, fault);
  await succeed(s, job);
  await change(s, 2, { status: 'B' });
  await killAt(s, proxy, repair, isChosen, fault);
  expect((await s.cli(repair)).status).toBe(0);
  await remove(s, 3);
  await killAt(s, proxy, repair, isChosen, fault);
  expect((await s.cli(repair)).status).toBe(0);

  expect(await column(s, 'status')).toEqual(['B', 'B']);
  expect(await states(s)).toEqual([
    [1, 'A', 1, 4],
    [1, 'B', 4, null],
    [2, 'A', 2, 'read'],
    [2, 'B', 'read', null],
    [3, 'A', 3, 'read'],
  ]);
});

test('a lost reply adds no state', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, [order(1, 'A', 1)]);
  const job = historyJob(s, { incremental: null, retry: { delay: '10ms' } });
  await succeed(s, job);
  await change(s, 1, { status: 'B' });
  const endsStates = ({ query }: SeenRequest) => query.includes('ARRAY JOIN');
  proxy.on((request) => endsStates(request) && proxy.inserts.filter(endsStates).length === 1 && dropReply);
  await succeed(s, job);
  expect(proxy.inserts.filter(endsStates)).toHaveLength(2);
  expect(await states(s)).toEqual([
    [1, 'A', 'read', 'read'],
    [1, 'B', 'read', null],
  ]);
});

test.each(['changed', 'deleted'])(
  'a late insert stores nothing once the document has been %s',
  async (what) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    await seed(s, [order(1, 'A', 1), order(2, 'A', 1)]);
    const job = historyJob(s, { deletes: { hard: 'mirror' } });
    await succeed(s, job);
    await change(s, 1, { status: 'late', updateDate: hour(2) });
    let deliver = () => Promise.resolve();
    await killAt(s, proxy, ['run', job], writesHistory, ({ deliverOnly }) => void (deliver = deliverOnly));

    await (what === 'changed' ? change(s, 1, { status: 'C', updateDate: hour(3) }) : remove(s, 1));
    await succeed(s, job);
    expect((await s.cli(['verify', job, '--repair'])).status).toBe(0);
    const before = await states(s);
    await deliver();
    expect(await states(s)).toEqual(before);
    expect(await s.sql(`SELECT 1 FROM ${STORAGE} WHERE status = 'late'`)).toEqual([]);
  },
);

test('a row that the table refuses gets no state, also when it is tried again', async () => {
  const s = await scenario();
  await s.sql(
    `CREATE TABLE orders (_id Int32, status String, place String DEFAULT concat('in ', status), seen DateTime64(6) DEFAULT now64(6),
       _version UInt64, CONSTRAINT known CHECK status != 'bad') ENGINE = ReplacingMergeTree(_version) ORDER BY _id`,
  );
  await seed(s, [order(1, 'A', 1), order(2, 'bad', 1), order(3, 'A', 1, { place: 'here' })]);
  const job = historyJob(s, { errorLimit: { records: 10 } });
  await s.run(job);
  await s.cli(['rejects', 'retry', job]);
  await s.run(job, '--full');
  expect(await states(s, 'place')).toEqual([
    [1, 'in A', 1, null],
    [3, 'here', 1, null],
  ]);
});

test('a late insert brings nothing back into the history of an erased document', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, [order(1, 'private', 1), order(2, 'A', 1)]);
  const job = historyJob(s);
  let deliver = () => Promise.resolve();
  await killAt(s, proxy, ['run', job], writesHistory, ({ deliverOnly }) => void (deliver = deliverOnly));
  await succeed(s, job);
  await remove(s, 1);
  expect(await s.cli(['erase', job, '--id', '1'])).toMatchObject({ status: 0 });

  await deliver();
  expect(await states(s)).toEqual([[2, 'A', 1, null]]);
  expect(await s.sql(`SELECT 1 FROM ${STORAGE} WHERE status = 'private'`)).toEqual([]);
});
