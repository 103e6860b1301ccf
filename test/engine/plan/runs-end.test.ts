import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { sqlDatabase } from '../../support/sql.js';
import {
  at,
  column,
  dated,
  EAGER,
  ids,
  killAfter,
  printed,
  range,
  type Scenario,
  seed,
  succeed,
} from '../../support/steps.js';

/** More inserts than any of these runs needs. The writes stop here, so that even an endless run ends. */
const TOO_MANY = 40;
/** Keeps the reader from running far ahead of the writer. */
const SLOWLY = { speed: { records: 20 }, channels: 1 };
/** Old documents, with ids up to 0. Beside so many, a window is small, and is read by the cursor's index. */
const OLD = range(30, -29);

/** Runs the job, and changes the source before each of its inserts. Gives the result and the number of inserts. */
async function runBeside(s: Scenario, proxy: Proxy, job: string, write: (turn: number) => Promise<unknown>) {
  let inserts = 0;
  proxy.fromInsert(1, async ({ pass }) => {
    if (++inserts < TOO_MANY) await write(inserts);
    await pass();
  });
  const result = await succeed(s, job);
  proxy.heal();
  return { inserts, ...result };
}
type Proxy = Awaited<ReturnType<Scenario['proxyClickHouse']>>;

test.each(['orders', 'viewed'])(
  'a later run of %s ends while every document keeps changing',
  async (collection) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    await seed(s, dated(OLD));
    await s.db.createCollection('viewed', { viewOn: 'orders' });
    await succeed(s, s.job({ reader: { collection }, writer: { table: 'orders' } }));
    const job = s.job({ reader: { collection, batchSize: 1 }, writer: { table: 'orders' }, ...SLOWLY });

    await seed(s, [...dated(range(6, 1), () => at(3600)), ...dated([7], () => new Date('2099-01-01'))]);
    const hot = { _id: { $gte: 1, $lte: 6 } };
    const { inserts, streams } = await runBeside(s, proxy, job, (turn) =>
      s.orders.updateMany(hot, { $set: { note: `turn ${turn}` }, $currentDate: { updateDate: true } }),
    );
    expect(inserts).toBeLessThanOrEqual(14);
    expect(streams[0].watermark).toEqual(printed(at(3600)));
    expect(await ids(s)).toEqual([...OLD, ...range(7, 1)]);

    await succeed(s, job);
    expect((await column(s, 'note')).slice(-8)).toEqual([
      'new',
      ...range(6).map(() => `turn ${inserts}`),
      'new',
    ]);
  },
);

test.each(['orders', 'viewed'])('a first load of %s ends while documents keep coming', async (collection) => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(8)));
  await s.db.createCollection('viewed', { viewOn: 'orders' });
  const job = s.job({ reader: { collection, batchSize: 1 }, writer: { table: 'orders' }, ...SLOWLY });
  const { inserts } = await runBeside(s, proxy, job, (turn) =>
    s.orders.insertMany(dated(range(2, 6 + 2 * turn), () => new Date())),
  );
  expect(inserts).toBe(8);
  await succeed(s, s.job({ reader: { collection }, writer: { table: 'orders' } }));
  expect(await ids(s)).toEqual(range(24));
});

test('a run that is killed among the documents beyond its bound goes on from there', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(OLD));
  await succeed(s, s.job());
  const job = s.job({ reader: { batchSize: 1 }, state: EAGER });
  await seed(
    s,
    dated(range(6, 1), (id) => new Date(Date.UTC(2099, 0, 10 - id))),
  );
  await killAfter(s, proxy, job, 3);

  const { streams } = await succeed(s, job);
  expect(streams[0].passes[0]).toMatchObject({ resumed: true });
  expect(streams[0].passes[0].read).toBeLessThan(6);
  expect(await ids(s)).toEqual([...OLD, ...range(6, 1)]);
});

test('a later run of a SQL table ends while every row keeps changing', async () => {
  const [s, db] = [await scenario(), await sqlDatabase('postgres')];
  const proxy = await s.proxyClickHouse();
  await db.sql(`CREATE TABLE orders (id int PRIMARY KEY, u timestamptz); CREATE INDEX ON orders (u, id)`);
  await db.sql(`INSERT INTO orders SELECT generate_series(1, 6), '2024-01-01'`);
  const reader = {
    use: 'postgres',
    url: db.url,
    database: undefined,
    collection: undefined,
    table: 'orders',
    batchSize: 1,
  };
  const job = s.job({ reader, incremental: { cursor: 'u' }, ...SLOWLY });
  await succeed(s, job);
  const update = () => db.sql('UPDATE orders SET u = now()');
  await update();
  expect((await runBeside(s, proxy, job, update)).inserts).toBe(6);
});

test('one future date does not refuse a job whose other documents were all written during its survey', async () => {
  const s = await scenario();
  const justAhead = new Date(Date.now() + 55_000);
  await seed(s, [...dated([1, 2], () => justAhead), ...dated([3], () => new Date('2099-01-01'))]);

  await succeed(s, s.job());

  expect(await ids(s)).toEqual([1, 2, 3]);
});
