// A destination that does not replace rows by key must never hold a row twice behind exit 0.
import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { faults, scenario, waitFor } from '../../../support/index.js';
import { at, dated, EAGER, range, refusal, type Scenario, seed, succeed } from '../../../support/steps.js';

const counts = async (s: Scenario) =>
  (await s.sql('SELECT toInt32(count()) AS rows, toInt32(uniq(n)) AS different FROM log'))[0];

/** A full copy of six documents, two at a time, into a plain MergeTree. */
async function plainCopy(more = {}, values: (string | number)[] = range(6)) {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(
    s,
    values.map((n, _id) => ({ _id, n })),
  );
  await s.sql('CREATE TABLE log (n UInt8) ENGINE = MergeTree ORDER BY n');
  const job = s.job({
    reader: { batchSize: 2 },
    incremental: null,
    writer: { table: 'log' },
    channels: 1,
    state: EAGER,
    retry: { delay: '1ms' },
    ...more,
  });
  return { s, proxy, job };
}

describe('a full copy into a table that keeps every row', () => {
  test('fails on a lost reply instead of sending the rows again, and is right once the table is emptied', async () => {
    const { s, proxy, job } = await plainCopy();
    proxy.onInsert(2, faults.dropReply);

    const { status, json } = await s.run(job);
    expect({ status, retries: json.retries }).toEqual({ status: 1, retries: 0 });
    expect(json.error).toContain('`accept: [replay-duplicates]`');
    expect(await refusal(s, job)).toMatch(/Empty \S+log, and the next run copies everything again/);
    expect(await counts(s)).toEqual({ rows: 4, different: 4 });

    await s.sql('TRUNCATE TABLE log');
    await succeed(s, job);
    expect(await counts(s)).toEqual({ rows: 6, different: 6 });
  });

  test('is not resumed after a kill, unless the job accepts the duplicates', async () => {
    const { s, proxy, job } = await plainCopy();
    proxy.onInsert(2, (exchange) => exchange.deliverOnly());
    const run = s.start(['run', job]);
    await waitFor('the second insert', async () => (await counts(s))!.rows === 4);
    await run.kill();

    expect(await refusal(s, job)).toContain('The last run was cut off');
    writeFileSync(job, 'accept: [replay-duplicates]\n', { flag: 'a' });
    expect(await succeed(s, job)).toMatchObject({ resumed: true, accepted: ['replay-duplicates'] });
  });

  test('starts again by itself if preSql empties the table', async () => {
    const { s, proxy, job } = await plainCopy({
      writer: { table: 'log', preSql: 'TRUNCATE TABLE {table}' },
    });
    proxy.onInsert(2, faults.dropReply);
    expect((await s.run(job)).status).toBe(1);

    await succeed(s, job);
    expect(await counts(s)).toEqual({ rows: 6, different: 6 });
  });

  test('resumes after a run that stopped cleanly, as one does at its error limit', async () => {
    const { s, job } = await plainCopy({}, [0, 1, 2, 'x', 4, 5]);
    expect((await s.run(job)).status).toBe(1);
    expect((await s.run(job)).status).toBe(1);

    const { status, json } = await s.run(job, '--error-limit', '1');
    expect({ status, accepted: json.accepted }).toEqual({ status: 0, accepted: [] });
    expect(await counts(s)).toEqual({ rows: 5, different: 5 });
  });

  test('is not resumed from an imported state, since other runs may have gone on from its stop', async () => {
    const { s, job } = await plainCopy({}, [0, 1, 'x', ...range(100).slice(2)]);
    expect((await s.run(job)).status).toBe(1);
    expect((await s.cli(['state', 'export', job, '-o', 'stopped.json'])).status).toBe(0);
    await succeed(s, job, '--error-limit', '1');
    expect((await s.cli(['state', 'import', job, 'stopped.json'])).status).toBe(0);

    expect(await refusal(s, job, '--error-limit', '1')).toContain('its state was brought back');
    expect(await counts(s)).toEqual({ rows: 100, different: 100 });
  });
});

test('an outage of the source is waited out, since no write is in doubt', async () => {
  const s = await scenario({ mongodb: {} });
  await seed(
    s,
    range(6).map((n) => ({ _id: n, n })),
  );
  await s.sql('CREATE TABLE log (n UInt8) ENGINE = MergeTree ORDER BY n');
  await s.failCommand({ commands: ['getMore'], times: 1, errorCode: 43 });
  const job = s.job({
    reader: { batchSize: 2 },
    incremental: null,
    writer: { table: 'log', columns: ['n'] },
    retry: { delay: '1ms' },
  });

  await succeed(s, job);
  expect(await counts(s)).toEqual({ rows: 6, different: 6 });
});

test('a run fails instead of printing a line twice, where the source can only start again', async () => {
  const s = await scenario({ mongodb: {} });
  await seed(s, dated(range(6)), 'stored');
  await s.db.createCollection('orders', { viewOn: 'stored', pipeline: [] });
  const writer = { use: 'stdout', url: undefined, database: undefined };
  const job = s.job({ reader: { batchSize: 2 }, incremental: null, writer, retry: { delay: '1ms' } });
  await s.failCommand({ commands: ['getMore'], errorCode: 43 });

  const { status, jsonLines } = await s.run(job);

  expect(status).toBe(1);
  expect(jsonLines.pop().error).toContain('`accept: [replay-duplicates]`');
  expect(jsonLines.map(({ _id }) => _id)).toEqual([0, 1]);
});

test('a backfill into a table that keeps every row is refused', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  await s.sql('CREATE TABLE orders (_id Int32, updateDate DateTime64(3)) ENGINE = MergeTree ORDER BY _id');
  const job = s.job({ accept: ['table-duplicates'] });
  await succeed(s, job);

  const backfill = ['--from', at(0).toISOString()];
  expect(await refusal(s, job, ...backfill)).toContain('A backfill sends documents');
  expect(await s.sql('SELECT _id FROM orders')).toHaveLength(2);
  expect((await succeed(s, job, ...backfill, '--allow-resend')).accepted).toContain('resend');
});

test('an incremental job whose step drops the key is refused', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  const job = { transform: [{ use: 'drop', fields: ['_id'] }] };

  expect(await refusal(s, s.job(job))).toMatch(/removes the key _id.*`accept: \[no-key\]`/);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
  expect(await succeed(s, s.job({ ...job, accept: ['no-key'] }))).toMatchObject({
    written: 2,
    accepted: ['no-key'],
  });
});
