import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { cli, LOCAL_JOB, write } from '../../bundle/files.js';
import { forThisTest, scenario, testFolder, waitFor } from '../../support/index.js';
import { listen } from '../../support/listen.js';
import { dated, ids, refusal, seed, succeed } from '../../support/steps.js';
import { dataxText, sqlReader } from '../datax/jobs.js';

const SECRET = 'hunter2hunter2';

/** Replaces the file in one step, as a container's runtime does, and gives the reference to it. */
function mount(folder: string, name: string, text: string) {
  writeFileSync(join(folder, 'next'), `${text}\n`);
  renameSync(join(folder, 'next'), join(folder, name));
  return `\${file:${join(folder, name)}}`;
}

test('secrets from files reach threads and hooks, and no output, state or comment', async () => {
  const s = await scenario();
  const secrets = testFolder();
  await seed(s, [...dated([1]), ...dated([2, 3]).map((each) => ({ ...each, tenant: `a${SECRET}` }))]);
  const secret = mount(secrets, 'tenant', SECRET);
  const job = s.job({
    threads: 2,
    deletes: { hard: 'keep' },
    reader: { url: mount(secrets, 'mongo', s.env.MONGODB_URL!), filter: { tenant: `a${secret}` } },
    writer: { url: mount(secrets, 'clickhouse', s.env.CLICKHOUSE_URL!), postSql: `SELECT '${secret}'` },
    hooks: { afterSuccess: { use: 'command', command: ['echo', 'got', secret] } },
  });

  const shown = [];
  for (const command of ['plan', 'check', 'run', 'verify', 'state show', 'state export'])
    shown.push(await s.cli([...command.split(' '), job, '--json', '--log-level', 'debug']));
  expect(shown.filter(({ status }) => status !== 0)).toEqual([]);
  expect(await ids(s)).toEqual([2, 3]);
  expect(shown[2].stderr).toContain('got ***');

  mount(secrets, 'tenant', 'another');
  const changed = await refusal(s, job);
  expect(changed).toMatch(/the filter was \*\*\* \(digest \w+\) and is now \*\*\*/);

  const tables = await s.sql(`SELECT create_table_query FROM system.tables WHERE database = '${s.database}'`);
  const state = readdirSync(join(s.folder, 'state'), { withFileTypes: true })
    .filter((each) => each.isFile())
    .map(({ name }) => readFileSync(join(s.folder, 'state', name), 'latin1'));
  const everything = JSON.stringify([shown, changed, tables, state]);
  for (const text of [SECRET, s.env.MONGODB_URL!]) expect(everything.includes(text), text).toBe(false);

  rmSync(join(secrets, 'mongo'));
  expect(await refusal(s, job)).toContain('`reader.url` needs the file');
  expect((await s.cli(['state', 'show', job])).status).toBe(0);
});

test("the scheduler's next run reads a rotated file, and says so if it is gone", async () => {
  const s = await scenario();
  const secrets = testFolder();
  const transform = [{ use: 'set', fields: { token: mount(secrets, 'token', 'first') } }];
  write(s.folder, { 'jobs/rows.json': { ...LOCAL_JOB, transform, schedule: { every: '300ms' } } });
  const { output } = s.start(['schedule', 'jobs', '--json']);
  const wrote = (text: string) =>
    waitFor(text, () => {
      try {
        return readFileSync(join(s.folder, 'jobs/out/rows.jsonl'), 'utf8').includes(text);
      } catch {
        return false;
      }
    });

  await wrote('first');
  mount(secrets, 'token', 'second');
  await wrote('second');

  rmSync(join(secrets, 'token'));
  await waitFor('a failed run', () => /"status":"failed".*\n/.test(output.stdout));
  expect(
    JSON.parse(output.stdout.split('\n').find((line) => line.includes('"status":"failed"'))!),
  ).toMatchObject({
    errorKind: 'refused',
    error: expect.stringContaining('`transform.0.fields.token` needs the file'),
  });
  mount(secrets, 'token', 'third');
  await wrote('third');
});

test('a bundle lists its secret files, and reads them only where it runs', async () => {
  const s = await scenario();
  const secrets = testFolder();
  await seed(s, dated([1]));
  const job = s.job({ reader: { url: mount(secrets, 'mongo', `mongodb://etl:${SECRET}@127.0.0.1:1`) } });

  expect((await s.cli(['bundle', job, '-o', 'with.tgz'])).stdout).toContain(join(secrets, 'mongo'));
  expect(gunzipSync(readFileSync(join(s.folder, 'with.tgz'))).includes(SECRET)).toBe(false);
  rmSync(join(secrets, 'mongo'));
  expect((await s.cli(['bundle', job, '--json'])).json).toMatchObject({
    secretFiles: [join(secrets, 'mongo')],
    variables: [{ name: 'CLICKHOUSE_URL' }],
  });

  expect(await refusal(s, 'orders.tgz')).toContain('`reader.url` needs the file');
  mount(secrets, 'mongo', s.env.MONGODB_URL!);
  expect(await succeed(s, 'orders.tgz')).toMatchObject({ written: 1 });

  const relative = await s.cli(['bundle', s.job({ reader: { url: '${file:mongo}' } }), '--json']);
  expect(relative.json.error).toContain('whose path is not absolute');
});

test('a job from a URL reads no secret file', async () => {
  const folder = testFolder();
  const secret = mount(folder, 'secret', SECRET);
  const setting = (token: string) => ({ ...LOCAL_JOB, transform: [{ use: 'set', fields: { token } }] });
  write(folder, {
    'direct.json': setting(secret),
    'state.json': { ...LOCAL_JOB, state: { path: secret } },
    'stream.json': { ...LOCAL_JOB, streams: { '*': { writer: { path: secret } } } },
    'datax.json': dataxText({
      reader: sqlReader('mysql', { password: secret }, { jdbcUrl: ['jdbc:mysql://127.0.0.1:1/shop'] }),
    }),
    'fragment.json': dataxText({ setting: { state: 'S' } }).replace('"S"', '${state}'),
    'default.json': setting(`\${NOT_SET:-${secret}}`),
    'parameter.json': setting('${TOKEN}'),
  });
  const server = createServer(({ url }, response) => response.end(readFileSync(join(folder, url!))));
  const base = `http://${forThisTest(await listen(server)).host}`;
  const errorOf = async (...args: string[]) => {
    const { status, json } = await cli(folder, ...args);
    expect(status, args.join(' ')).toBe(2);
    return json.error;
  };

  for (const args of [
    ['run', `${base}/direct.json`],
    ['bundle', `${base}/direct.json`],
    ['state', 'show', `${base}/state.json`],
    ['run', `${base}/stream.json`],
    ['convert', `${base}/datax.json`],
    ['run', `${base}/fragment.json`, '-p', `state={"path":"${secret}"}`],
  ])
    expect(await errorOf(...args)).toContain('which a job from a URL may not read');
  expect(await errorOf('run', `${base}/default.json`)).toContain('where it is not read');

  write(folder, { 'child.json': { extends: `${base}/direct.json` } });
  expect(await errorOf('run', 'child.json')).toContain('extends a URL');
  expect((await cli(folder, 'bundle', 'direct.json')).status).toBe(0);
  expect(await errorOf('run', `${base}/direct.tgz`)).toContain('a bundle cannot be run from a URL');

  expect((await cli(folder, 'run', `${base}/parameter.json`, '-p', `TOKEN=${secret}`)).status).toBe(0);
  expect(readFileSync(join(folder, 'out/rows.jsonl'), 'utf8')).toContain(`"token":"${secret}"`);
});
