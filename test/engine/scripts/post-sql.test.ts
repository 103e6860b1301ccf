import { expect, test } from 'vitest';
import { waitFor } from '../../support/index.js';
import { succeed } from '../../support/steps.js';
import { mark, ordersScenario } from '../orders.js';
import { allIds, count, killAtStatement, plainTable, SWAP, TRUNCATE, verbs } from './script-steps.js';

/** A job that loads `orders` and then publishes it as `live`, which holds order 99 until then. */
async function staging(postSql: string[], preSql?: string) {
  const s = await ordersScenario(3, { incremental: null, writer: { preSql, postSql } });
  await plainTable(s);
  await plainTable(s, 'live');
  await s.sql('INSERT INTO live (_id) VALUES (99)');
  return s;
}

test('a failed postSql fails the run, undoes no commit, and stays pending', async () => {
  const writer = {
    preSql: 'DESCRIBE {table}',
    postSql: 'INSERT INTO copy SELECT _id, amount, updateDate FROM {table} FINAL',
  };
  const s = await ordersScenario(2, { writer });
  const { status, json } = await s.sync('run');
  expect(status).toBe(1);
  expect(json).toMatchObject({
    error: expect.stringMatching(/^postSql failed/),
    streams: [{ watermark: mark(2) }],
  });

  expect((await s.cli(['state', 'show', s.file, '--json'])).json.streams).toMatchObject([
    { owesPostSql: true },
  ]);

  await s.put(3);
  expect((await s.sync('run')).json).toMatchObject({ status: 'failed', written: 1 });
  await plainTable(s, 'copy');
  expect((await succeed(s, s.file)).written).toBe(0);
  expect(await allIds(s, 'copy')).toEqual([1, 2, 3]);
  expect(count(s.proxy, 'DESCRIBE')).toBe(1);
});

test('a copy of other documents drops the postSql that was pending, and says so', async () => {
  const s = await ordersScenario(2, { incremental: null, writer: { postSql: 'DESCRIBE nothing' } });
  expect((await s.sync('run')).status).toBe(1);

  s.jobWith({
    incremental: null,
    reader: { filter: { _id: 1 } },
    writer: { postSql: 'SELECT 1' },
    deletes: { hard: 'keep' },
  });

  expect((await succeed(s, s.file)).warnings).toContainEqual(
    expect.stringContaining('has not succeeded, and is now dropped'),
  );
});

test('an unfinished copy is not published, and a finished one is, run after run', async () => {
  const s = await staging([SWAP], TRUNCATE);
  await s.killAt(2);
  expect(await allIds(s, 'live')).toEqual([99]);
  await succeed(s, s.file);
  expect(await allIds(s, 'live')).toEqual([1, 2, 3]);
  await s.orders.deleteOne({ _id: 1 });
  await succeed(s, s.file);
  expect(await allIds(s, 'live')).toEqual([2, 3]);
});

test.each([
  ['EXCHANGE', false],
  ['EXCHANGE', true],
  ['TRUNCATE', false],
  ['TRUNCATE', true],
])(
  'killed at %s (carried out: %s), the next run publishes the copy once before it makes another',
  async (verb, ran) => {
    const s = await staging([SWAP, TRUNCATE]);
    await killAtStatement(s, s.file, verb, ran);
    await s.put(4);
    const run = await s.heldAt(1);
    expect(await allIds(s, 'live')).toEqual([1, 2, 3]);
    expect(count(s.proxy, 'EXCHANGE')).toBe(1);

    run.release();
    expect((await run.done).status).toBe(0);
    expect(await allIds(s, 'live')).toEqual([1, 2, 3, 4]);
  },
);

test('a rename whose answer was lost does not leave the job stuck', async () => {
  const s = await staging(['DROP TABLE IF EXISTS live', 'RENAME TABLE {table} TO live']);
  await killAtStatement(s, s.file, 'RENAME', true);
  await succeed(s, s.file);
  expect(await allIds(s, 'live')).toEqual([1, 2, 3]);
});

test('a corrected list goes on after the statements that have succeeded', async () => {
  const s = await staging([SWAP, 'OPTIMIZE TABLE liev'], TRUNCATE);
  expect((await s.sync('run')).status).toBe(1);
  s.jobWith({ incremental: null, writer: { preSql: TRUNCATE, postSql: [SWAP, 'OPTIMIZE TABLE live'] } });
  const before = verbs(s.proxy).length;
  await succeed(s, s.file);
  expect(verbs(s.proxy).slice(before).join(' ')).toBe('OPTIMIZE TRUNCATE INSERT INSERT EXCHANGE OPTIMIZE');
});

test('a copy that was emptied while its postSql was pending is made again, and not published', async () => {
  const s = await staging(['DESCRIBE gate', SWAP], TRUNCATE);
  expect((await s.sync('run')).status).toBe(1);
  await s.sql('TRUNCATE TABLE orders');
  await plainTable(s, 'gate');
  await succeed(s, s.file);
  expect(count(s.proxy, 'EXCHANGE')).toBe(1);
  expect(await allIds(s, 'live')).toEqual([1, 2, 3]);
});

test("a killed run's statement is not started a second time while it still runs", async () => {
  const s = await staging([
    'INSERT INTO live (_id) SELECT number FROM numbers(600) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1',
  ]);
  const running = `FROM system.processes WHERE current_database = '${s.database}' AND query LIKE 'INSERT INTO live%'`;
  const run = s.start(['run', s.file]);
  const { id } = await waitFor(
    'the statement',
    async () => (await s.sql(`SELECT query_id AS id ${running}`))[0],
  );
  await run.kill();
  const { json } = await s.sync('run');
  await s.sql(`KILL QUERY WHERE query_id = '${String(id)}' SYNC`);
  expect(json.error).toContain('still running it for an earlier run');
});

test('a rollback does not bring back a postSql that has run', async () => {
  const s = await ordersScenario(1, { writer: { postSql: 'DESCRIBE {table}' } });
  await succeed(s, s.file);
  await s.put(2);
  await succeed(s, s.file);
  expect((await s.sync('state rollback')).status).toBe(0);
  expect((await s.sync('plan')).json.streams[0]).toMatchObject({
    watermark: mark(1),
    statements: [expect.stringMatching(/^-- postSql\n/)],
  });
});

test('a secret variable in a statement is shown nowhere', async () => {
  const s = await ordersScenario(1, { writer: { postSql: "SELECT toInt8('${S3_SECRET}')" } });
  s.env.S3_SECRET = 'hunter22';
  const [plan, run] = [await s.sync('plan'), await s.sync('run')];
  expect(run.json.error).toContain("SELECT toInt8('***')");
  expect(plan.stdout + run.stdout + run.stderr).not.toContain('hunter22');
});
