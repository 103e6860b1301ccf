import { cpSync, existsSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { neverAnswer, refuse } from '../../support/clickhouse-faults.js';
import { isAboutState } from '../../support/clickhouse-proxy.js';
import { scenario, waitFor } from '../../support/index.js';
import { at, column, dated, ids, printed, range, refusal, seed, succeed } from '../../support/steps.js';
import { copiedStream, on, QUICK, resultOn, stateFile } from './hosts.js';

const update = (s, _id: number, note: string, updateDate: Date) =>
  s.orders.updateOne({ _id }, { $set: { note, updateDate } });

test('each run on an empty disk sends only what has changed', async () => {
  const s = await scenario();
  await seed(s, dated(range(20)));
  const job = s.job();

  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 20, warnings: [] });
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ read: 1, written: 0, warnings: [] });
  await update(s, 3, 'changed', at(30 * 3600));
  expect(await succeed(s, job, ...on(s, 'c'))).toMatchObject({ read: 2, written: 1, warnings: [] });
  // The first host's file is older than the copy now.
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ read: 1, written: 0, warnings: [] });
  expect((await column(s, 'note'))[3]).toBe('changed');
});

test('a change stream continues from its token', async () => {
  const s = await scenario({ mongodb: { replicas: 1 } });
  await seed(s, dated(range(5)));
  const job = s.job({ incremental: { cursor: undefined, changeStream: true } });
  await succeed(s, job, ...on(s, 'a'));
  await s.orders.deleteOne({ _id: 2 });

  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ read: 1, deleted: 1 });
  expect(await ids(s)).toEqual([0, 1, 3, 4]);
});

test('a first load that was killed continues on an empty disk, and the copy was never ahead of the rows', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(50)));
  const job = s.job({
    reader: { batchSize: 10, filter: { note: 'new' } },
    channels: 1,
    audit: false,
    state: QUICK,
  });
  proxy.fromInsert(4, neverAnswer);
  const run = s.start(['run', job, ...on(s, 'a')]);
  const copiedCount = async () =>
    (await copiedStream(s))?.newest.state.plans[0]?.tasks.reduce((sum, { read }) => sum + read, 0);
  await waitFor('the checkpoint to be copied', async () => (await copiedCount()) >= 30);
  await run.kill();
  proxy.heal();

  expect([await copiedCount(), (await ids(s)).length]).toEqual([30, 30]);
  expect((await resultOn(s, 'b', 'state show', job)).streams[0].unfinished).toMatchObject({ read: 30 });
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ resumed: true, read: 21 });
  expect(await ids(s)).toEqual(range(50));
});

test('a row that a dead host wrote does not make the next one skip a document that has changed back', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated([1]));
  const job = s.job({ audit: false });
  await succeed(s, job, ...on(s, 'a'));
  await update(s, 1, 'briefly', at(3600));
  proxy.onInsert(1, ({ deliverOnly }) => deliverOnly());
  const run = s.start(['run', job, ...on(s, 'b')]);
  await waitFor('the row', async () => (await column(s, 'note'))[0] === 'briefly');
  await run.kill();
  await update(s, 1, 'new', at(3600));

  await succeed(s, job, ...on(s, 'a'));
  expect(await column(s, 'note')).toEqual(['new']);
});

test('commands that only read go by the copy, and create no state file', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job();
  await succeed(s, job, ...on(s, 'a'));
  const shown = await resultOn(s, 'a', 'state show', job);
  // They need no more than the writer's variables.
  const source = s.env.MONGODB_URL;
  s.env.MONGODB_URL = undefined;

  const { streams } = await resultOn(s, 'b', 'state show', job, '--max-age', '1h');
  // The watermark grows older between the two commands.
  expect(streams[0].watermarkAge).toBeGreaterThanOrEqual(shown.streams[0].watermarkAge);
  expect(streams).toEqual([{ ...shown.streams[0], watermarkAge: streams[0].watermarkAge }]);
  expect((await resultOn(s, 'b', 'state show', job, '--local')).streams).toEqual([]);
  expect((await resultOn(s, 'b', 'state history', job)).revisions[0].revision).toBe(
    shown.streams[0].revision,
  );
  expect((await resultOn(s, 'b', 'state export', job)).streams).toHaveLength(1);
  s.env.MONGODB_URL = source;
  expect((await resultOn(s, 'b', 'plan', job)).streams[0]).toMatchObject({
    kind: 'incremental',
    watermark: printed(at(2 * 3600)),
  });
  expect(await resultOn(s, 'b', 'run', job, '--dry-run')).toMatchObject({ read: 1, written: 0 });
  await resultOn(s, 'b', 'check', job);
  await resultOn(s, 'b', 'verify', job);
  expect(existsSync(dirname(stateFile(s, 'b')))).toBe(false);
});

test.each([
  ['dropped', ['DROP TABLE copy'], 'is gone'],
  ['replaced', ['CREATE TABLE other AS copy', 'EXCHANGE TABLES other AND copy'], 'was replaced'],
  ['emptied', ['TRUNCATE TABLE copy'], 'was emptied'],
])('a table that was %s is refused on an empty disk too, until a reset', async (_, statements, message) => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job({ writer: { table: 'copy' } });
  await succeed(s, job, ...on(s, 'a'));
  for (const statement of statements) await s.sql(statement);

  expect(await refusal(s, job, ...on(s, 'b'))).toContain(message);
  await resultOn(s, 'c', 'state reset', job, '--yes');
  expect(await succeed(s, job, ...on(s, 'd'))).toMatchObject({ written: 3 });
});

test('a changed filter is refused on an empty disk too', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const filtered = (note: string) => s.job({ reader: { filter: { note } } });
  await succeed(s, filtered('new'), ...on(s, 'a'));

  expect(await succeed(s, filtered('new'), ...on(s, 'b'))).toMatchObject({ written: 0, warnings: [] });
  expect(await refusal(s, filtered('old'), ...on(s, 'c'))).toMatch(
    /the filter was \*\*\* \(digest \w+\) and is now/,
  );
});

test('an idle run makes one insert for all its streams, and the copy does not grow with the runs', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  for (const name of ['orders', 'users', 'carts']) await seed(s, dated(range(3)), name);
  const job = s.job({ reader: { collections: ['*'] } });
  const size = async () => (await s.sql('SELECT count() AS rows FROM _tidemark FINAL'))[0].rows;
  await succeed(s, job, ...on(s, 'first'));
  const rows = await size();

  for (const host of ['first', 'second', 'second']) {
    const before = proxy.requests.length;
    await succeed(s, job, ...on(s, host));
    const writes = proxy.requests.slice(before).filter(({ query }) => /^(INSERT|CREATE|ALTER)/.test(query));
    expect(writes.map(isAboutState)).toEqual([true]);
    expect(writes[0]!.bytes).toBeLessThan(3 * 4096);
  }
  for (const hour of range(4, 10)) {
    await update(s, 1, 'changed', at(hour * 3600));
    await succeed(s, job, ...on(s, `host ${hour}`));
  }
  expect(await size()).toBe(rows);
});

test('a state file from a backup gives way to the copy, and so does one that is newer than a restored database', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job({ writer: { table: 'copy' } });
  await succeed(s, job, ...on(s, 'a'));
  cpSync(dirname(stateFile(s, 'a')), dirname(stateFile(s, 'backup')), { recursive: true });
  for (const table of ['copy', '_tidemark'])
    await s.sql(`CREATE TABLE saved${table} ENGINE = Log AS SELECT * FROM ${table}`);
  for (const hour of [10, 20]) {
    await update(s, hour / 10, 'changed', at(hour * 3600));
    await succeed(s, job, ...on(s, 'a'));
  }
  expect(await succeed(s, job, ...on(s, 'backup'))).toMatchObject({ read: 1, written: 0 });

  for (const table of ['copy', '_tidemark']) {
    await s.sql(`TRUNCATE TABLE ${table}`);
    await s.sql(`INSERT INTO ${table} SELECT * FROM saved${table}`);
  }
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 2 });
  expect(await column(s, 'note', 'copy')).toEqual(['new', 'changed', 'changed']);
});

test.each([
  ['`state.copy: false`', { state: { copy: false } }],
  ['a full copy', { incremental: null }],
])('%s keeps no copy', async (_, settings) => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job(settings);
  await succeed(s, job);
  rmSync(`${s.folder}/state`, { recursive: true });

  expect(await succeed(s, job)).toMatchObject({ written: 3 });
  expect(await s.sql('EXISTS TABLE _tidemark')).toEqual([{ result: 0 }]);
});

test('runs without the copy are not undone when it is turned on again', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await succeed(s, s.job(), ...on(s, 'a'));
  await succeed(s, s.job(), ...on(s, 'b'));
  await update(s, 1, 'changed', at(10 * 3600));
  await succeed(s, s.job({ state: { copy: false } }), ...on(s, 'a'));

  for (const host of ['a', 'c'])
    expect(await succeed(s, s.job(), ...on(s, host))).toMatchObject({ read: 1, written: 0, warnings: [] });
});

test('two jobs of one name that write different tables have a copy each', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  for (const table of ['east', 'west'])
    expect(await succeed(s, s.job({ writer: { table } }), ...on(s, table))).toMatchObject({ written: 3 });
});

test('a run that is refused creates no table', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await refusal(s, s.job({ transform: [{ use: 'mask', fields: ['Note'] }] }));
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a run whose last write of the copy fails has still succeeded, and says so', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(3)));
  const job = s.job({ retry: { attempts: 2, delay: '1ms' } });
  await succeed(s, job);
  proxy.on(
    (request) => isAboutState(request) && request.query.startsWith('INSERT') && refuse(252, 'TOO_MANY_PARTS'),
  );

  expect((await succeed(s, job)).warnings).toEqual([
    expect.stringContaining('will read more than it needs to'),
  ]);
  // No row may be written before the copy knows of it.
  await update(s, 1, 'changed', at(10 * 3600));
  expect((await s.run(job)).json).toMatchObject({ status: 'failed', written: 0 });
  expect((await column(s, 'note'))[1]).toBe('new');
});

test('a damaged record is not used, and one of a newer release is not overwritten', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job();
  await succeed(s, job, ...on(s, 'a'));
  const overwrite = (value: string) =>
    s.sql(
      `INSERT INTO _tidemark SELECT * REPLACE (version + 1 AS version, '${value}' AS value) FROM _tidemark FINAL WHERE kind = 'stream'`,
    );

  await overwrite('{"format":1,');
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({
    written: 3,
    warnings: [expect.stringContaining('is damaged')],
  });
  await overwrite('{"format":2}');
  expect((await s.run(job, ...on(s, 'c'))).json).toMatchObject({
    written: 0,
    error: expect.stringContaining('Upgrade'),
  });
});

test('a login that may not create the table is told the GRANT once, and that GRANT is enough', async () => {
  const password = 'secret';
  const rights = [
    'SELECT, INSERT, CREATE TABLE, ALTER ON shop.copy',
    'CREATE DATABASE ON shop.*',
    'TABLE ENGINE ON ReplacingMergeTree',
  ];
  const grant = 'CREATE TABLE, SELECT, INSERT ON `shop`.`_tidemark`';
  const users = { limited: { password, grants: rights }, granted: { password, grants: [...rights, grant] } };
  const s = await scenario({ clickhouse: { users } });
  await seed(s, dated(range(3)));
  const as = (username: string) => s.job({ writer: { database: 'shop', table: 'copy', username, password } });
  const notice = expect.stringContaining(`GRANT ${grant} TO`);

  expect((await succeed(s, as('limited'))).warnings).toEqual([notice]);
  expect(await succeed(s, as('limited'))).toMatchObject({ written: 0, warnings: [] });
  const { json } = await s.cli(['check', as('limited'), '--json']);
  expect(json.findings).toContainEqual(expect.objectContaining({ level: 'warning', fix: notice }));
  expect((await s.cli(['state', 'reset', as('limited'), '--yes'])).status).toBe(0);

  expect(await succeed(s, as('granted'))).toMatchObject({ written: 3, warnings: [] });
  expect(await succeed(s, as('granted'), ...on(s, 'b'))).toMatchObject({ written: 0, warnings: [] });
});

test('a job with a filter is refused on an empty disk if it hides more, or if its source was replaced', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const reader = { filter: { note: 'new' } };
  await succeed(s, s.job({ reader }), ...on(s, 'a'));
  const masking = s.job({ reader, transform: [{ use: 'mask', fields: ['note'] }] });
  expect(await refusal(s, masking, ...on(s, 'b'))).toContain('--full');

  const job = s.job({ reader });
  await s.orders.drop();
  await seed(s, dated(range(2)));
  const replaced = await refusal(s, job, ...on(s, 'c'));
  expect(replaced).toContain('source-replaced');
  // No number of resets makes the copy forget which source the rows are from.
  for (const host of ['d', 'e', 'f']) await resultOn(s, host, 'state reset', job, '--yes');
  expect(await refusal(s, job, ...on(s, 'g'))).toContain('source-replaced');
});

test('collections that are gone do not keep their turns in the audit on empty disks', async () => {
  const s = await scenario();
  const gone = range(20).map((n) => `a${n}`);
  for (const name of [...gone, 'orders']) await seed(s, dated(range(3)), name);
  const job = s.job({ reader: { collections: ['*'] }, channels: 1 });
  await succeed(s, job, ...on(s, 'a'));
  for (const name of gone) await s.db.dropCollection(name);
  await succeed(s, job, ...on(s, 'b'));
  await s.orders.updateOne({ _id: 0 }, { $set: { note: 'silent' } });

  await succeed(s, job, ...on(s, 'c'));
  expect((await column(s, 'note'))[0]).toBe('silent');
});

test("a stream may not have the name of the copy's table, and the ClickHouse reader does not list that", async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  await succeed(s, s.job());
  expect(await refusal(s, s.job({ writer: { table: '_tidemark' } }, 'jobs/clash.yaml'))).toContain(
    'copies of their state',
  );

  const reader = { use: 'clickhouse', url: '${CLICKHOUSE_URL}', collection: undefined, tables: ['*'] };
  const job = s.job({ reader, incremental: null, writer: { table: 'second_{stream}' } }, 'jobs/second.yaml');
  expect((await succeed(s, job)).streams).toMatchObject([{ stream: 'orders' }]);
});
