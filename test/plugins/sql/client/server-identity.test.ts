import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isLoopback } from '../../../../src/plugin/index.js';
import { startPostgres } from '../../../../scripts/servers/postgres.js';
import { forThisTest, makeCertificate, scenario } from '../../../support/index.js';
import { INVENTED_HOSTS } from '../../../support/invented-hosts.js';
import { listen } from '../../../support/listen.js';
import { sqlDatabase } from '../../../support/sql.js';
import { startTcpProxy } from '../../../support/tcp-proxy.js';

type Scenario = Awaited<ReturnType<typeof scenario>>;

const NO_TLS_VARIABLES = { PGSSLMODE: undefined, PGSSLROOTCERT: undefined };

/** Gives a function that returns the URL of the same server under another host name. */
async function aliasesOf(url: string) {
  const proxy = forThisTest(await startTcpProxy(new URL(url).host));
  return (hostname: string, search = '') =>
    Object.assign(new URL(url), { host: proxy.host }, { hostname, search }).href;
}

async function run(s: Scenario, job: object, env = {}) {
  const file = join(s.folder, 'job.json');
  writeFileSync(file, JSON.stringify(job));
  const { status, stdout, stderr } = await s.cli(['run', file, '--dry-run'], {
    env: { ...INVENTED_HOSTS, ...NO_TLS_VARIABLES, ...env },
  });
  return { status, output: stdout + stderr };
}

const read = (s: Scenario, reader: object, env = {}) =>
  run(s, { reader: { query: 'SELECT 1 AS n', ...reader }, writer: { use: 'stdout' } }, env);
const ACCEPTED = { status: 0 };
const refused = (fix: string) => ({ status: 2, output: expect.stringContaining(fix) });

test('only a host that is written as loopback counts as loopback', () => {
  const loopback = ['localhost', 'LOCALHOST', '127.0.0.1', '127.8.9.1', '::1', '::ffff:7f00:1'];
  const others = ['db', 'localhost.example', '127.0.0.1.example', '10.0.0.1', '::2'];
  expect([...loopback, ...others].filter(isLoopback)).toEqual(loopback);
});

describe('PostgreSQL on another host', () => {
  test('must prove its name with a trusted certificate', async () => {
    // This skips the test where there is no PostgreSQL.
    await sqlDatabase('postgres');
    const s = await scenario();
    const certificate = await makeCertificate(s.folder);
    const server = forThisTest(await startPostgres({ tls: certificate }));
    const at = await aliasesOf(`${server.url}/postgres`);
    const connect = (url: string, env = {}) => read(s, { use: 'postgres', url }, env);
    const trusted = { PGSSLROOTCERT: certificate.certFile };

    expect(await connect(at('db.test'))).toMatchObject(refused('?sslmode=require'));
    expect(await connect(at('db.test', 'sslmode=require'))).toMatchObject(ACCEPTED);
    expect(await connect(at('db.test'), trusted)).toMatchObject(ACCEPTED);
    expect(await connect(at('other.test'), trusted)).toMatchObject(refused('?sslmode=verify-ca'));
    expect(await connect(at('other.test'), { ...trusted, PGSSLMODE: 'verify-ca' })).toMatchObject(ACCEPTED);
    expect(await connect(at('127.0.0.1'))).toMatchObject(ACCEPTED);
    expect(await connect(at('127.0.0.1'), { PGSSLMODE: 'verify-full' })).toMatchObject(refused('tls.ca'));
    expect(await connect(at('127.0.0.1'), { PGSSLMODE: 'verify' })).toMatchObject(refused('PGSSLMODE'));
  });

  test('gets no login without TLS, unless the URL allows that', async () => {
    await sqlDatabase('postgres');
    const s = await scenario();
    const at = await aliasesOf(`${forThisTest(await startPostgres()).url}/postgres`);
    const writer = { use: 'postgres', url: at('db.test') };
    const reader = { use: 'postgres', url: at('127.0.0.1'), query: 'SELECT 1 AS n' };

    expect(await read(s, writer)).toMatchObject(refused('?sslmode=disable'));
    expect(await run(s, { reader, writer })).toMatchObject(refused('?sslmode=disable'));
    const plain = { use: 'postgres', url: at('db.test', 'sslmode=disable') };
    expect(await read(s, plain, { PGSSLMODE: 'verify-full' })).toMatchObject(ACCEPTED);
  });
});

test('MySQL on another host must prove its name with a trusted certificate', async () => {
  const [s, db] = [await scenario(), await sqlDatabase('mysql')];
  const at = await aliasesOf(db.url);
  // MySQL makes an authority of its own when it is installed, and a certificate that names no host.
  const [{ folder }] = (await db.sql('SELECT @@datadir AS folder')) as [{ folder: string }];
  const tls = { ca: join(folder, 'ca.pem') };
  const connect = (url: string, more = {}) =>
    read(s, { use: 'mysql', url, ...more }, { PGSSLMODE: 'disable' });

  expect(await connect(at('db.test'))).toMatchObject(refused('?sslmode=require'));
  expect(await connect(at('db.test', 'sslmode=require'))).toMatchObject(ACCEPTED);
  expect(await connect(at('db.test'), { tls })).toMatchObject(refused('?sslmode=verify-ca'));
  expect(await connect(at('db.test', 'sslmode=verify-ca'), { tls })).toMatchObject(ACCEPTED);
});

test.for([
  ['mysql', 'mysql'],
  ['postgres', 'postgresql'],
] as const)('a JDBC URL of %s verifies nothing unless it asks to', async ([kind, driver]) => {
  const [s, db] = [await scenario(), await sqlDatabase(kind)];
  const { host, pathname, username, password } = new URL((await aliasesOf(db.url))('db.test'));
  const connection = [{ jdbcUrl: [`jdbc:${driver}://${host}${pathname}`], querySql: ['SELECT 1 AS n'] }];
  const reader = { name: `${driver}reader`, parameter: { username, password, connection } };
  const job = { content: [{ reader, writer: { name: 'streamwriter', parameter: {} } }] };
  expect(await run(s, { job }, { PGSSLMODE: 'verify-full' })).toMatchObject(ACCEPTED);
});

test('TLS files never go with a connection that is not encrypted', async () => {
  const s = await scenario();
  await s.orders.insertOne({ updateDate: new Date(0) });
  const { certFile, pemFile } = await makeCertificate(s.folder);
  const clickhouse = await s.run(s.job({ writer: { tls: { ca: certFile, cert: certFile, key: pemFile } } }));
  expect(clickhouse).toMatchObject({ status: 2, json: { error: expect.stringContaining('https://') } });

  // The server has no TLS, so a client that uses it gets no answer.
  const url = `\${MONGODB_URL}&serverSelectionTimeoutMS=200&tlsCAFile=${certFile}`;
  const mongodb = await s.run(s.job({ reader: { url }, retry: { attempts: 1 } }));
  expect(mongodb.json).toMatchObject({ status: 'failed', error: expect.stringContaining('MongoDB') });
});

test("a job's URL sends its login to no other origin, and takes no step over plain HTTP", async () => {
  const s = await scenario();
  const { cert, key, certFile } = await makeCertificate(s.folder);
  const requests: string[] = [];
  const serve: RequestListener = ({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url!, 'http://any.test');
    requests.push(`${pathname} ${headers.authorization ? 'with' : 'without'} login`);
    const location = searchParams.get('to');
    if (location) response.writeHead(302, { location }).end();
    else response.end(JSON.stringify({ reader: { use: 'mongodb' } }));
  };
  const secure = forThisTest(await listen(createHttpsServer({ cert, key }, serve))).host;
  const other = forThisTest(await listen(createHttpsServer({ cert, key }, serve))).host;
  const plain = forThisTest(await listen(createHttpServer(serve))).host;
  const fetchVia = (middle: string) => {
    const to = encodeURIComponent(`${middle}/middle?to=/last`);
    return s.cli(['check', `https://bob:hunter2@${secure}/first?to=${to}`], {
      env: { NODE_EXTRA_CA_CERTS: certFile },
    });
  };

  await fetchVia(`https://${other}`);
  expect(requests.splice(0)).toEqual(['/first with login', '/middle without login', '/last without login']);
  const { stdout, stderr } = await fetchVia(`http://${plain}`);
  expect(stdout + stderr).toContain('redirected to plain HTTP');
  expect(requests).toEqual(['/first with login']);
});
