import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { faults, forThisTest, scenario, waitFor } from '../support/index.js';
import { listen } from '../support/listen.js';
import { dated, seed } from '../support/steps.js';
import { ONCE, served } from './served.js';

const GUARDED = ['/', '/main.js', '/metrics', '/api/jobs', '/api/jobs/orders'];
const basic = (login: string) => `Basic ${Buffer.from(login).toString('base64')}`;

async function ordersJob() {
  const s = await scenario();
  await seed(s, dated([1]));
  s.job({ schedule: ONCE });
  return s;
}

test('an address that is bad, taken, or open without a token is refused before any job runs', async () => {
  const s = await ordersJob();
  const taken = forThisTest(await listen(createServer()));
  // With the port taken, not even a broken guard could open one to the network.
  const port = taken.host.split(':')[1];
  for (const [address, token, message] of [
    ['localhost', undefined, 'is not an address'],
    [taken.host, undefined, 'the port is in use'],
    [`0.0.0.0:${port}`, undefined, 'needs a token'],
    [`[::]:${port}`, ' \n', 'needs a token'],
  ]) {
    const result = await s.cli(['schedule', 'jobs', '--listen', address], { env: { TIDEMARK_TOKEN: token } });
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  }
  expect(existsSync(join(s.folder, 'state'))).toBe(false);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('the token works as Bearer and as a password, and guards all but /healthz', async () => {
  const token = 'open:sesame';
  const { ask, until, scheduler } = await served(await ordersJob(), { token: `${token}\n` });
  await until('orders', 'healthy');
  const statuses = (headers) =>
    Promise.all(GUARDED.map(async (path) => (await ask(path, { headers })).status));

  for (const authorization of [
    `Bearer ${token}`,
    `bearer ${token}`,
    basic(`:${token}`),
    basic(`me:${token}`),
  ])
    expect(await statuses({ authorization, host: 'status.example' })).toEqual(GUARDED.map(() => 200));
  for (const authorization of ['', token, 'Bearer open', `Bearer ${token}!`, basic(token), 'Basic %%'])
    expect(await statuses({ authorization })).toEqual(GUARDED.map(() => 401));

  expect((await ask('/', { headers: {} })).headers['www-authenticate']).toMatch(/^Basic /);
  expect(await ask('/healthz', { headers: {} })).toMatchObject({ status: 200, body: 'ok\n' });
  expect(JSON.stringify(scheduler.output)).not.toContain('sesame');
});

test('without a token, only a loopback Host is served', async () => {
  const { ask, until } = await served(await ordersJob());
  await until('orders', 'healthy');
  const status = async (path, host) => (await ask(path, { headers: { host } })).status;

  for (const host of ['localhost', 'LOCALHOST:8080', '127.0.0.1:1', '[::1]:9464'])
    expect(await status('/api/jobs', host)).toBe(200);
  for (const host of ['site.example', 'localhost.site.example:80', '127.0.0.1.site.example'])
    for (const path of GUARDED) expect(await status(path, host)).toBe(403);
  expect(await status('/healthz', 'site.example')).toBe(200);
});

test('it only reads, and serves no file but those of the page', async () => {
  const { ask } = await served(await ordersJob());
  for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS'])
    expect(await ask('/api/jobs', { method })).toMatchObject({
      status: 405,
      headers: { allow: 'GET, HEAD' },
    });
  for (const path of ['/../server.js', '/%2e%2e/server.js', '//main.js', '/api/jobs/%zz', '/api/jobs/none'])
    expect((await ask(path)).status).toBe(404);

  const head = await ask('/?from=pager', { method: 'HEAD' });
  expect(head).toMatchObject({ status: 200, body: '' });
  expect(head.headers['content-security-policy']).toContain("default-src 'none'");
});

test('/healthz fails while the scheduler shuts down, and an open connection does not hold it up', async () => {
  const s = await ordersJob();
  const held = faults.hold();
  const insert = (await s.proxyClickHouse()).onInsert(1, held);
  const { ask, url, scheduler } = await served(s);
  await insert.reached();

  scheduler.signal('SIGTERM');
  await waitFor('a failing /healthz', async () => (await ask('/healthz')).status === 503);
  const silent = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  await once(silent, 'connect');
  silent.write('GET / HTTP/1.1\r\n');
  held.release();
  expect((await scheduler.done).status).toBe(143);
});
