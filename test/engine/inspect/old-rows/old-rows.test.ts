// The removal of old rows must finish or be refused, and must never take rows that the user has not given up.
import { describe, expect, test } from 'vitest';
import { isAboutState } from '../../../support/clickhouse-proxy.js';
import { faults, scenario, waitFor } from '../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { loseState } from '../../../support/state-copy.js';
import { at, column, ids, refusal, type Scenario, seed, succeed } from '../../../support/steps.js';
import { importEdited } from '../../../state/edited-state.js';
import { KEEP } from '../../deletes/steps.js';
import { copiedInClear, isOnDisk, mask, masked, people, PRIVATE } from '../hiding/hiding-steps.js';

type Proxy = Awaited<ReturnType<Scenario['proxyClickHouse']>>;

/** Starts a run, and holds back its requests for the destination that match `query` until `release()`. */
async function heldAt(s: Scenario, proxy: Proxy, query: RegExp, ...args: string[]) {
  const hold = faults.hold();
  let isReached = false;
  proxy.on((request) => !isAboutState(request) && query.test(request.query) && (isReached = true) && hold);
  const run = s.start(['run', '--json', ...args]);
  await waitFor(`the query ${query}`, async () => isReached);
  proxy.heal();
  return { ...run, release: hold.release };
}

/** Leaves the state as the first release did, which recorded neither what is hidden nor that old rows are retired. */
async function asFirstRelease(s: Scenario, job: string) {
  const exported = (await s.cli(['state', 'export', job, '--json'])).json;
  const { state } = exported.streams[0];
  delete state.destinations[0].hiding;
  delete state.oldRowsRetired;
  await importEdited(s, job, exported);
}

describe('a mask that was added under the first release', () => {
  const doubt = /Nothing shows that all rows .* the step `mask/;
  const check = async (s: Scenario, job: string) =>
    JSON.stringify((await s.cli(['check', job, '--json'])).json.findings);

  async function upgraded(s: Scenario, options = {}) {
    await copiedInClear(s, options);
    await succeed(s, s.job({ ...options, ...masked, ...KEEP, accept: ['hiding-changed'] }));
    const job = s.job({ ...options, ...masked, ...KEEP });
    await asFirstRelease(s, job);
    return job;
  }

  test('stays in doubt through runs, --full and a lost state, until --purge', async () => {
    const s = await scenario();
    const job = await upgraded(s);
    expect(await check(s, job)).toMatch(doubt);
    expect((await succeed(s, job)).warnings).toEqual([]);
    expect((await succeed(s, job, '--full')).warnings).toEqual([expect.stringMatching(/--purge/)]);
    expect(await ids(s)).toEqual([1, 2, 3]);
    await loseState(s);
    await succeed(s, job);
    expect(await check(s, job)).toMatch(doubt);

    expect((await succeed(s, job, '--purge')).warnings).toEqual([]);

    expect(await ids(s)).toEqual([2, 3]);
    expect(await isOnDisk(s, PRIVATE)).toBe(false);
    expect(await check(s, job)).not.toMatch(doubt);
  });

  test('is no longer in doubt after one run that accepts it, and --purge does not overrule that line', async () => {
    const s = await scenario();
    await upgraded(s);
    const accepting = s.job({ ...masked, ...KEEP, accept: ['hiding-changed'] });
    expect(await refusal(s, accepting, '--purge')).toContain('Remove hiding-changed from `accept`');
    await succeed(s, accepting);

    expect(await check(s, s.job(masked))).not.toMatch(doubt);
    expect(await ids(s)).toEqual([1, 2, 3]);
  });

  test("in the user's own table, is in doubt until that is emptied", async () => {
    const s = await scenario();
    await s.sql('CREATE TABLE orders (_id Int32, email String) ENGINE = ReplacingMergeTree ORDER BY _id');
    const job = await upgraded(s);
    expect(await check(s, job)).toMatch(doubt);
    expect(await refusal(s, job, '--purge')).toContain('remove them yourself');

    await s.sql('TRUNCATE orders');
    await succeed(s, job, '--purge');

    expect(await ids(s)).toEqual([2, 3]);
    expect(await check(s, job)).not.toMatch(doubt);
  });
});

test('a follower purges only in its first turn', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await copiedInClear(s);
  const follower = s.start(['run', s.job(), '--follow', '--purge']);
  await waitFor('the removal', async () => (await ids(s)).length === 2);
  for (const id of [4, 5]) {
    await seed(s, people([id]));
    await waitFor('a later turn', async () => (await ids(s)).includes(id));
  }
  await follower.kill();

  expect(proxy.requests.filter(({ query }) => query.includes('_orders` DELETE WHERE'))).toHaveLength(1);
});

describe('an unfinished removal', () => {
  async function interrupted() {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    await copiedInClear(s);
    const job = s.job(masked);
    await (await heldAt(s, proxy, /DELETE WHERE/, job, '--full')).kill();
    return { s, job };
  }

  test('is given up when the job accepts the old rows', async () => {
    const { s } = await interrupted();
    await succeed(s, s.job({ ...masked, ...KEEP, accept: ['hiding-changed'] }));
    expect(await ids(s)).toEqual([1, 2, 3]);
  });

  test('refuses the run while the rows cannot be removed', async () => {
    const { s, job } = await interrupted();
    await s.sql(`CREATE MATERIALIZED VIEW copy ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY _id
      AS SELECT _id, _version, _deleted FROM _tidemark_orders`);
    expect(await refusal(s, job)).toContain('has not finished');

    await s.sql('DROP VIEW copy');
    await succeed(s, job);
    expect(await isOnDisk(s, PRIVATE)).toBe(false);
  });
});

test('a mutation that is killed does not pass for a removal', async () => {
  const s = await scenario();
  await copiedInClear(s);
  const job = s.job(masked);
  await s.sql('SYSTEM STOP MERGES _tidemark_orders');
  const run = s.start(['run', job, '--full']);
  const running = `database = '${s.database}' AND NOT is_done`;
  await waitFor(
    'the mutation',
    async () => (await s.sql(`SELECT 1 FROM system.mutations WHERE ${running}`))[0],
  );
  await s.sql(`KILL MUTATION WHERE ${running}`);
  expect((await run.done).status).toBe(1);

  await s.sql('SYSTEM START MERGES _tidemark_orders');
  await succeed(s, job);
  expect(await isOnDisk(s, PRIVATE)).toBe(false);
});

test('a missing grant is named before any row is removed', async () => {
  const users = { app: { password: 'secret', grants: ['SELECT, INSERT, ALTER DELETE ON *.*'] } };
  const s = await scenario({ clickhouse: { users } });
  await copiedInClear(s, { writer: { orderBy: ['email'] } });
  const job = s.job({ writer: { orderBy: ['email'], username: 'app', password: 'secret' }, ...masked });

  expect(await refusal(s, job, '--full')).toContain('GRANT ALTER SETTINGS');
  expect(await ids(s)).toEqual([1, 2, 3]);
});

test('`state rollback` does not make the state forget rows that were written in clear', async () => {
  const s = await scenario();
  await seed(s, people([1]));
  await succeed(s, s.job(masked));
  await seed(s, people([2]));
  await succeed(s, s.job());
  const job = s.job(masked);
  expect((await s.cli(['state', 'rollback', job])).status).toBe(0);
  expect(await refusal(s, job)).toContain('--full');

  await succeed(s, job, '--full');
  expect(await isOnDisk(s, PRIVATE)).toBe(false);
});

test('--full does not exchange the rows for those of another filter without a reset', async () => {
  const s = await scenario();
  await copiedInClear(s);
  const job = s.job({ reader: { filter: { _id: 2 } }, ...masked });

  expect(await refusal(s, job, '--full')).toContain('belongs to other data');
  expect(await ids(s)).toEqual([1, 2, 3]);

  await s.cli(['state', 'reset', job, '--yes']);
  await succeed(s, job, '--full');
  expect(await ids(s)).toEqual([2]);
});

describe("another job's rows stay", () => {
  const other = (s: Scenario, writer = {}) =>
    s.job({ reader: { collection: 'others' }, writer: { table: 'orders', ...writer } }, 'jobs/others.yaml');

  test('where both jobs read one collection, and their steps take different documents', async () => {
    const s = await scenario();
    await seed(s, people([1, 2]));
    const part = (_id: number, ...steps: object[]) =>
      s.job({ transform: [{ use: 'filter', where: { _id } }, ...steps], ...KEEP }, `jobs/part${_id}.yaml`);
    await succeed(s, part(1));
    await succeed(s, part(2));

    expect(await refusal(s, part(1, mask()), '--full')).toContain('The job part2 also writes');
    await loseState(s);
    await refusal(s, part(2, mask()), '--full');
    expect(await ids(s)).toEqual([1, 2]);
  });

  test.each(SQL_KINDS)('where it could not note itself in a table of %s', async (kind) => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    const writer = { use: kind, url: db.url, database: undefined, table: 'orders' };
    await copiedInClear(s, { writer });
    const [{ note }] = (await db.sql(
      kind === 'mysql'
        ? `SELECT table_comment AS note FROM information_schema.tables WHERE table_schema = DATABASE()`
        : `SELECT obj_description('orders'::regclass) AS note`,
    )) as [{ note: string }];
    await seed(s, people([7]), 'others');
    await succeed(s, other(s, { ...writer, mode: 'upsert' }));
    await db.sql(
      `${kind === 'mysql' ? 'ALTER TABLE orders COMMENT' : 'COMMENT ON TABLE orders IS'} '${note}'`,
    );

    expect(await refusal(s, s.job({ writer, ...masked }), '--full')).toContain('The job others also writes');
    expect(await db.sql('SELECT _id FROM orders')).toHaveLength(4);
  });

  test('where it joins the table during the load', async () => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    const writer = { orderBy: ['email'] };
    await copiedInClear(s, { writer });
    await seed(s, people([7]), 'others');
    const run = await heldAt(s, proxy, /max\(_version\)/, s.job({ writer, ...masked }), '--full');
    await succeed(s, other(s, writer));
    run.release();

    expect((await run.done).status).toBe(0);
    expect(await ids(s)).toEqual([2, 3, 7]);
  });

  test('and so do its own, where it joins while old rows are about to be retired', async () => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    const writer = { orderBy: ['email'] };
    await copiedInClear(s, { writer });
    await seed(s, people([4]));
    await seed(s, [{ _id: 2, email: 'other', updateDate: at(0) }], 'others');
    const run = await heldAt(s, proxy, /^INSERT/, s.job({ writer, ...KEEP }));
    await succeed(s, other(s, writer));
    run.release();

    expect((await run.done).status).toBe(0);
    expect(await ids(s)).toEqual([1, 2, 2, 3, 4]);
  });

  describe("in a table of the user's own, where a field tells the rows apart", () => {
    async function regions() {
      const s = await scenario();
      await s.sql(`CREATE TABLE orders (_id Int32, region String, _version UInt64, _deleted UInt8)
        ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY (region, _id)`);
      await seed(s, [{ _id: 1, region: 'eu', updateDate: at(0) }]);
      return s;
    }

    test('if they are there before the upgrade', async () => {
      const s = await regions();
      await succeed(s, s.job());
      await asFirstRelease(s, s.job());
      await s.sql(`INSERT INTO orders VALUES (1, 'us', 1, 0)`);

      expect(await refusal(s, s.job())).toContain('`accept: [table-key-changes]`');
      await succeed(s, s.job({ accept: ['table-key-changes'] }), '--full');
      expect((await column(s, 'region')).sort()).toEqual(['eu', 'us']);
      await refusal(s, s.job());
    });

    test('if they come later', async () => {
      const s = await regions();
      await succeed(s, s.job());
      await seed(s, [{ _id: 1, region: 'us', updateDate: at(0) }], 'others');
      const second = (...accept: string[]) =>
        s.job({ reader: { collection: 'others' }, writer: { table: 'orders' }, accept }, 'jobs/others.yaml');

      expect(await refusal(s, second('table-shared-keys'))).toContain('table-key-changes');
      await succeed(s, second('table-shared-keys', 'table-key-changes'));
      expect(await refusal(s, s.job(), '--full')).toContain('table-key-changes');
      expect((await column(s, 'region')).sort()).toEqual(['eu', 'us']);
    });
  });
});

test('a preSql that empties the table does not vouch for the rows of its views', async () => {
  const s = await scenario();
  const options = { incremental: null, writer: { preSql: 'TRUNCATE TABLE {table}' } };
  await seed(s, people([1]));
  await succeed(s, s.job(options));
  await s.sql(`CREATE MATERIALIZED VIEW copy ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY _id
    AS SELECT _id, email, _version, _deleted FROM orders`);
  await succeed(s, s.job(options));

  expect(await refusal(s, s.job({ ...options, ...masked, ...KEEP }))).toContain('remove them yourself');
});

test('a new job leaves no doubt about its rows, also where old rows cannot be seen', async () => {
  const s = await scenario();
  await seed(s, people([1]));
  const writer = { use: 'file', path: 'orders-{time}.jsonl', url: undefined, database: undefined };
  const job = s.job({ incremental: null, writer, ...masked });
  expect((await succeed(s, job, '--full')).warnings).toEqual([]);
});
