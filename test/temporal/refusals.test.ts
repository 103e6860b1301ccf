import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { generate } from 'selfsigned';
import { expect, inject, onTestFinished, test } from 'vitest';
import { startNode } from '../../scripts/node-process.js';
import { ROOT } from '../../scripts/paths.js';
import { freePort, LOOPBACK } from '../../scripts/servers/free-port.js';
import { run } from '../../src/index.js';
import { forThisTest, testFolder, waitFor } from '../support/index.js';
import type { PartialJob } from '../support/job-file.js';
import { listen } from '../support/listen.js';
import { dated, ids, range, seed } from '../support/steps.js';
import { temporalRig } from './rig.js';

const rig = temporalRig();

/** A second installation, and its command. */
function install({ version, without }: { version?: string; without?: string }) {
  const folder = testFolder();
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  writeFileSync(
    join(folder, 'package.json'),
    JSON.stringify({ ...manifest, version: version ?? manifest.version }),
  );
  cpSync(join(ROOT, 'dist'), join(folder, 'dist'), { recursive: true });
  mkdirSync(join(folder, 'node_modules'));
  for (const name of readdirSync(join(ROOT, 'node_modules')))
    if (name !== without) symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  return join(folder, 'dist/cli.js');
}

test('a plain install runs without Temporal, and names the command that adds it', async () => {
  const s = await rig.scenario();
  await seed(s, dated(range(2)));
  const cli = install({ without: '@temporalio' });
  const sync = (...args: string[]) =>
    startNode([cli, ...args], { env: { ...s.env, NODE_PATH: undefined } }).done;
  const flag = ['--temporal', rig.server.url];
  const [local, coordinator, worker] = await Promise.all([
    sync('run', s.file),
    sync('run', s.file, ...flag),
    sync('worker', ...flag),
  ]);
  expect([local.status, coordinator.status, worker.status]).toEqual([0, 2, 2]);
  expect(coordinator.stderr).toMatch(/npm install @temporalio\/client@[\d.]+"/);
  expect(worker.stderr).toMatch(/npm install .*@temporalio\/worker@/);
});

test('what cannot run on workers is refused before anything is touched, and so is a run without them', async () => {
  const s = await rig.scenario();
  await seed(s, dated(range(2)));
  const graph = join(s.folder, 'graph.json');
  const { MONGODB_URL, CLICKHOUSE_URL } = s.env;
  const source = { use: 'mongodb', url: '${MONGODB_URL}', database: s.database, collection: 'orders' };
  const nodes = {
    source,
    news: { use: 'changed', inputs: 'source' },
    hidden: { use: 'hash', fields: ['note'], secret: '${UNSET:-a-default}', inputs: 'news' },
    table: { use: 'clickhouse', url: CLICKHOUSE_URL, database: s.database, inputs: 'hidden' },
    archive: { use: 'file', path: 'out.jsonl', inputs: 'source' },
    mirror: { ...source, collection: 'mirror', mode: 'upsert', inputs: 'source' },
  };
  writeFileSync(graph, JSON.stringify({ nodes }));
  const flag = ['--temporal', rig.server.url];
  const [check, plan, refused] = await Promise.all(
    ['check', 'plan', 'run'].map((command) => s.cli([command, graph, '--json', ...flag])),
  );
  const found = (findings: { level: string; rule: string; message: string }[]) =>
    findings
      .filter(({ rule }) => rule.startsWith('temporal'))
      .map(({ level, rule, message }) => `${level} ${rule} ${message.split(' ')[0]}`)
      .sort();
  const ofStream = [
    'fatal temporal-local `archive`',
    'fatal temporal-secret `hidden`',
    'fatal temporal-secret `table`',
    'fatal temporal-stateful `news`',
    `warning temporal-versions ${s.database}.mirror`,
  ];
  expect(found(check!.json.findings)).toEqual([...ofStream, 'warning temporal-workers No']);
  expect(found(plan!.json.streams[0].findings)).toEqual(ofStream);
  expect(refused!.json.error.split('\n')).toHaveLength(4);
  expect([check!.status, plan!.status, refused!.status]).toEqual([2, 2, 2]);

  const parameters = { MONGODB_URL: MONGODB_URL!, CLICKHOUSE_URL: CLICKHOUSE_URL! };
  const address = rig.server.url;
  const [alone, unknown, absent] = await Promise.all([
    run(s.file, { parameters, temporal: { address, timeout: 2000 } }),
    run(s.file, { parameters, temporal: { address, namespace: 'other' } }),
    run(s.file, { parameters, temporal: { address: `${LOOPBACK}:${await freePort()}` } }),
  ]);
  expect(alone).toMatchObject({
    errorKind: 'refused',
    error: expect.stringContaining('No worker is on the task queue tidemark'),
  });
  expect(unknown.error).toMatch(/refuses: .*other/);
  expect(absent.error).toContain('Cannot reach Temporal');
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a worker refuses a task that it would do otherwise than the coordinator', async () => {
  const s = await rig.scenario();
  await seed(s, dated(range(2)));
  const elsewhere = testFolder();
  const write = (folder: string, name: string, code: string) => writeFileSync(join(folder, name), code);
  const jobs = join(s.folder, 'jobs');
  write(
    jobs,
    'plugin.mjs',
    `import { z } from '${pathToFileURL(join(ROOT, 'dist/plugin.js'))}';
    export default { kind: 'transform', options: z.object({}), create: () => ({ open: () => (batch) => ({ batch }) }) };`,
  );
  write(jobs, 'edited.mjs', 'export default (row) => row;');
  write(elsewhere, 'edited.mjs', 'export default () => null;');
  for (const folder of [jobs, elsewhere]) {
    write(folder, 'shared.mjs', `export default async (row, { shared }) => (await shared.get('n'), row);`);
    write(folder, 'throws.mjs', `export default () => { throw new Error('not this one'); };`);
  }
  const otherDatabase = Object.assign(new URL(inject('mongodbUrl')), {
    pathname: `/${s.database}_other`,
  }).href;
  const stranger = s.mongo.db(`${s.database}_other`);
  await stranger.collection('orders').insertOne({ updateDate: new Date() });
  onTestFinished(async () => void (await stranger.dropDatabase()));

  await Promise.all([
    rig.worker(['--task-queue', 'odd', '--directory', elsewhere], {
      SALT: 'theirs',
      SOURCE: otherDatabase,
      TARGET: inject('clickhouseUrl'),
    }),
    rig.worker(['--task-queue', 'old'], {}, install({ version: '0.0.1' })),
  ]);
  const script = (file: string) => ({ transform: [{ use: 'script', file }] });
  const cases: [PartialJob, RegExp, string?][] = [
    [
      {},
      /The worker \d+@.+ cannot run this job. It is Tidemark 0.0.1 \(protocol \d+\), and the coordinator is/,
      'old',
    ],
    [{ transform: [{ use: './plugin.mjs' }] }, /cannot run this job.*there is no file .*plugin.mjs/],
    [script('edited.mjs'), /The code of `.+` is not the coordinator's/],
    [script('shared.mjs'), /uses `state` or `shared`/],
    [
      { transform: [{ use: 'set', fields: { salt: '${SALT}' } }] },
      /does not have the coordinator's value of SALT/,
    ],
    [{ reader: { url: '${ONLY_HERE}' } }, /needs the variable ONLY_HERE/],
    [{ reader: { url: '${SOURCE}', database: undefined } }, /`reader` leads to \w+_other.orders on/],
    [{ writer: { url: '${TARGET}', database: undefined, table: s.database } }, /`writer` leads to default\./],
    [
      {
        ...script('throws.mjs'),
        reader: {
          use: 'generate',
          url: undefined,
          database: undefined,
          collection: undefined,
          count: 1,
          columns: [{ name: 'n', value: 1 }],
        },
        incremental: null,
        errorLimit: { records: 5 },
        accept: ['temporal-overlap'],
      },
      /no key to find it by was rejected: script: the script threw an error \(.*throws.mjs:1\)\./,
    ],
  ];
  const parameters = {
    ...(s.env as Record<string, string>),
    SALT: 'ours',
    ONLY_HERE: inject('mongodbUrl'),
    SOURCE: Object.assign(new URL(inject('mongodbUrl')), { pathname: `/${s.database}` }).href,
    TARGET: Object.assign(new URL(inject('clickhouseUrl')), { pathname: `/${s.database}` }).href,
  };
  for (const [index, [settings, error, taskQueue = 'odd']] of cases.entries()) {
    const file = s.job(
      { ...settings, writer: { table: `t${index}`, ...settings.writer } },
      `jobs/case${index}.yaml`,
    );
    const result = await run(file, { parameters, temporal: { address: rig.server.url, taskQueue } });
    expect(result).toMatchObject({ status: 'failed', written: 0, error: expect.stringMatching(error) });
  }
});

test('a schedule and its worker reach the server with TLS, a client certificate and an API key', async () => {
  const s = await rig.scenario({ schedule: { every: '1h' } });
  await seed(s, dated(range(3)));
  // A worker takes no authority's certificate for a server's.
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'localhost' }] }],
  });
  const [certFile, pemFile] = [join(s.folder, 'cert.pem'), join(s.folder, 'both.pem')];
  writeFileSync(certFile, cert);
  writeFileSync(pemFile, `${key}\n${cert}`);
  const upstream = connect(`http://${rig.server.url}`);
  onTestFinished(() => void upstream.destroy());
  const front = createSecureServer({ cert, key, ca: cert, requestCert: true });
  front.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    if (headers.authorization !== 'Bearer the-key')
      return stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'no key' },
        { endStream: true },
      );
    const request = upstream.request({ ...headers, ':scheme': 'http' });
    request.on('error', () => stream.destroy());
    stream.on('close', () => request.close(8)).pipe(request);
    request.on('response', (reply) => {
      const isWhole = 'grpc-status' in reply;
      if (!stream.destroyed) stream.respond(reply, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) request.pipe(stream);
    });
    request.on('trailers', (trailers) => stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
  });
  const { host } = forThisTest(await listen(front));
  const flags = [
    '--temporal',
    host,
    '--task-queue',
    'safe',
    '--tls-ca',
    certFile,
    '--tls-cert',
    pemFile,
    '--tls-server-name',
    'localhost',
  ];

  const worker = await rig.worker(flags, { TEMPORAL_API_KEY: 'the-key' });
  expect((await s.run(s.file, ...flags, '--api-key', 'another')).json.error).toContain('refuses: no key');
  const scheduler = s.start(['schedule', s.file, '--json', ...flags], {
    env: { TEMPORAL_API_KEY: 'the-key' },
  });
  await waitFor('a run', () => scheduler.output.stdout.includes('\n'));
  expect(JSON.parse(scheduler.output.stdout)).toMatchObject({ error: null, written: 3 });
  expect(await ids(s)).toEqual(range(3));

  worker.signal('SIGTERM');
  expect(await worker.done).toMatchObject({
    status: 143,
    stderr: expect.stringContaining('Finished a task'),
  });
});
