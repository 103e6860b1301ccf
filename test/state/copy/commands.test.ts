import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cut, refuse } from '../../support/clickhouse-faults.js';
import { isAboutState } from '../../support/clickhouse-proxy.js';
import { scenario } from '../../support/index.js';
import { at, dated, printed, range, refusal, type Scenario, seed, succeed } from '../../support/steps.js';
import { commandOn, on, resultOn, stateFile } from './hosts.js';

const hour = (n: number) => at(n * 3600);

async function loaded() {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(10)));
  const job = s.job({ audit: false });
  await succeed(s, job, ...on(s, 'a'));
  return { s, proxy, job };
}

const watermarkOn = async (s: Scenario, host: string, job: string, ...args: string[]) =>
  (await resultOn(s, host, 'state show', job, ...args)).streams[0].watermark;

test('`set` and `reset` hold on the next host, also on one that has a later watermark of its own', async () => {
  const { s, job } = await loaded();
  await resultOn(s, 'b', 'state set', job, hour(6).toISOString());
  expect(await succeed(s, job, ...on(s, 'c'))).toMatchObject({ written: 4 });
  await resultOn(s, 'd', 'state reset', job, '--yes');
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 10 });
});

test('`rollback` on an empty disk undoes the last run or command of another host', async () => {
  const { s, job } = await loaded();
  await s.orders.insertMany(dated([20]));
  for (const host of ['b', 'c']) await succeed(s, job, ...on(s, host));

  await resultOn(s, 'd', 'state rollback', job);
  expect(await watermarkOn(s, 'e', job)).toEqual(printed(hour(9)));
  await resultOn(s, 'e', 'state reset', job, '--yes');
  const { revisions } = await resultOn(s, 'f', 'state history', job);
  expect(revisions).toMatchObject([{ reason: 'reset' }, { reason: 'rollback' }, { reason: 'run' }]);
  await resultOn(s, 'g', 'state rollback', job, String(revisions[1].revision));
  expect(await succeed(s, job, ...on(s, 'h'))).toMatchObject({ written: 2 });
});

test('`import` reaches the copy, also of a job that has never kept one', async () => {
  const s = await scenario();
  await seed(s, dated(range(10)));
  const file = join(s.folder, 'export.json');
  const without = s.job({ state: { copy: false } });
  await succeed(s, without, ...on(s, 'a'));
  await resultOn(s, 'a', 'state export', without, '-o', file);

  const job = s.job();
  await resultOn(s, 'b', 'state import', job, file);
  expect(await succeed(s, job, ...on(s, 'c'))).toMatchObject({ read: 1 });
});

test('`set` before the first run holds on the next host', async () => {
  const s = await scenario();
  await seed(s, dated(range(10)));
  const job = s.job({ audit: false });
  await resultOn(s, 'a', 'state set', job, hour(8).toISOString());
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({ written: 2 });
});

test("a command that is given the job's name finds its copy through the file that last ran here", async () => {
  const { s, job } = await loaded();
  await resultOn(s, 'a', 'state set', 'orders', hour(6).toISOString());
  expect(await watermarkOn(s, 'b', job)).toEqual(printed(hour(6)));

  s.job({ writer: { database: 'elsewhere' } });
  const { status, json } = await commandOn(s, 'a', 'state reset', 'orders', '--yes');
  expect([status, json.error]).toEqual([1, expect.stringContaining("Give the job's file.")]);
});

test('a command that cannot reach the copy changes nothing and exits 1', async () => {
  const { s, proxy, job } = await loaded();
  const file = join(s.folder, 'export.json');
  await resultOn(s, 'a', 'state export', job, '-o', file);
  await resultOn(s, 'a', 'state set', job, hour(8).toISOString());
  const history = () => resultOn(s, 'a', 'state history', job, '--local');
  const before = await history();
  const expectAllToFail = async (host: string) => {
    const commands = [
      ['state set', '2024-01-01'],
      ['state reset', '--yes'],
      ['state rollback'],
      ['state import', file],
    ];
    for (const [command, ...args] of commands) {
      const { status, json } = await commandOn(s, host, command!, job, ...args);
      expect([command, status, json.error]).toEqual([command, 1, expect.stringContaining('add --local')]);
    }
    expect(await history()).toEqual(before);
  };

  // The claim is a small insert, and only the records are refused.
  proxy.on((request) => isAboutState(request) && request.bytes > 800 && refuse(1, 'UNSUPPORTED_METHOD'));
  await expectAllToFail('a');
  proxy.on(() => cut);
  await expectAllToFail('b');
  expect((await commandOn(s, 'b', 'state show', job)).status).toBe(1);
  expect(await commandOn(s, 'a', 'state show', job)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('may be newer'),
  });
  expect(existsSync(stateFile(s, 'b'))).toBe(false);
  proxy.heal();
  const url = s.env.CLICKHOUSE_URL;
  s.env.CLICKHOUSE_URL = undefined;
  await expectAllToFail('a');

  s.env.CLICKHOUSE_URL = url;
  for (const host of ['a', 'b']) expect(await watermarkOn(s, host, job)).toEqual(printed(hour(8)));
});

test("--local leaves the copy alone, and holds for this host's next run unless the copy changes first", async () => {
  const { s, job } = await loaded();
  await succeed(s, job, ...on(s, 'b'));
  await resultOn(s, 'a', 'state set', job, hour(6).toISOString(), '--local');
  expect(await watermarkOn(s, 'c', job)).toEqual(printed(hour(9)));
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 4 });

  await resultOn(s, 'a', 'state reset', job, '--yes', '--local');
  // A run that is refused has not taken the command to the copy.
  await refusal(s, s.job({ transform: [{ use: 'mask', fields: ['Note'] }] }), ...on(s, 'a'));
  s.job({ audit: false });
  await succeed(s, job, ...on(s, 'b'));
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({
    written: 0,
    warnings: [expect.stringContaining('`sync state reset`')],
  });
});

test("a bundle's snapshot does not set an empty disk back behind the copy, unless it is asked to", async () => {
  const { s, job } = await loaded();
  const bundle = join(s.folder, 'orders.tgz');
  await resultOn(s, 'b', 'bundle', job, '--with-state', '-o', bundle);
  await s.orders.insertMany(dated([20, 30]));
  await succeed(s, job, ...on(s, 'a'));

  expect(await succeed(s, bundle, ...on(s, 'c'))).toMatchObject({ written: 0 });
  expect(await succeed(s, bundle, ...on(s, 'd'), '--restore-state')).toMatchObject({ written: 3 });
});

test('a copy that the job has left does not undo a command when the job returns to it', async () => {
  const { s, job } = await loaded();
  const elsewhere = s.job({ audit: false, writer: { table: 'other' } });
  await resultOn(s, 'a', 'state reset', elsewhere, '--yes');
  s.job({ audit: false });
  expect(await succeed(s, job, ...on(s, 'a'))).toMatchObject({ written: 10 });
});

test('a login that may only read the copy neither continues from it nor edits the state behind its back', async () => {
  const grants = ['ALL ON shop.copy', 'SELECT ON shop._tidemark'];
  const s = await scenario({ clickhouse: { users: { reading: { password: 'secret', grants } } } });
  await seed(s, dated(range(3)));
  const writer = { database: 'shop', table: 'copy' };
  await succeed(s, s.job({ writer }), ...on(s, 'a'));

  const job = s.job({ writer: { ...writer, username: 'reading', password: 'secret' } });
  expect(await succeed(s, job, ...on(s, 'b'))).toMatchObject({
    written: 3,
    warnings: [expect.stringContaining('GRANT')],
  });
  expect((await commandOn(s, 'b', 'state reset', job, '--yes')).status).toBe(1);
});
