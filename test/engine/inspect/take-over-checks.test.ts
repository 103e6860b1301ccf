// `initial: destination` must not take an interrupted load for a finished one.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { sqlDatabase } from '../../support/sql.js';
import { loseState } from '../../support/state-copy.js';
import { at, dated, EAGER, ids, killAfter, range, refusal, seed, succeed } from '../../support/steps.js';

const incremental = { initial: 'destination' };

test.each(['Tidemark', 'the user'])(
  'all rows arrive after an interrupted load and a lost state, in a table of %s',
  async (maker) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    // The documents that are loaded first are the newest.
    await seed(
      s,
      dated(range(6), (id) => at(-id * 3600)),
    );
    if (maker === 'the user')
      await s.sql(
        'CREATE TABLE orders (_id Int32, note String, updateDate DateTime64(3)) ENGINE = ReplacingMergeTree ORDER BY _id',
      );
    const job = s.job({ reader: { batchSize: 2 }, incremental, state: EAGER });
    await killAfter(s, proxy, job, 1);
    await loseState(s);

    expect((await s.run(job)).status).toBe(0);

    expect(await ids(s)).toEqual(range(6));
  },
);

test('a writer that cannot tell its greatest cursor value says so, and gets everything', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await s.db.collection('copies').insertMany(dated([2]));
  const job = s.job({ incremental, writer: { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copies' } });
  expect(await succeed(s, job)).toMatchObject({
    written: 3,
    warnings: [expect.stringContaining('cannot tell the greatest cursor value')],
  });
});

test("an empty table of the user's whose keys cannot be compared later is refused", async () => {
  const [db, s] = [await sqlDatabase('postgres'), await scenario()];
  await seed(s, dated(range(3)));
  await db.sql('CREATE TABLE orders (_id INT PRIMARY KEY, note TEXT, "updateDate" TIMESTAMPTZ)');
  const job = s.job({ incremental, writer: { use: 'postgres', url: db.url, database: undefined } });
  expect(await refusal(s, job)).toMatch(/nothing to take over.*Remove `initial`/);
});
