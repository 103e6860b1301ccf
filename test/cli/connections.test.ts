import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { faults, makeCertificate, scenario, testFolder } from '../support/index.js';
import { dated, ids, seed, succeed } from '../support/steps.js';

/** Every password here holds this, however it is escaped. */
const MARK = 'hunter2';
const PASSWORD = `${MARK}@:/?#% é`;
const STACK_FRAME = /\.js:\d+:\d+/;

test('logins and TLS work on both servers, each mistake is named, and no password is shown or saved', async () => {
  const tls = await makeCertificate(testFolder());
  const s = await scenario({
    mongodb: { tls, auth: { username: 'root', password: 'root' } },
    clickhouse: { users: { app: { password: PASSWORD } } },
  });
  await s.mongo
    .db('admin')
    .command({ createUser: 'app', pwd: PASSWORD, roles: [{ role: 'read', db: s.database }] });
  await seed(s, dated([1]));
  const clickhouse = new URL((await s.proxyClickHouse({ tls })).url).host;
  const mongodb = s.mongoServer!.members[0]!.host;
  const ca = relative(join(s.folder, 'jobs'), tls.certFile);
  const login = `app:${encodeURIComponent(PASSWORD)}`;
  const reader = { url: `mongodb://${login}@${mongodb}/?tls=true&tlsCAFile=${ca}` };
  const writer = { url: `https://${login}@${clickhouse}`, tls: { ca } };

  const mistakes = [
    [{ reader: { ...reader, password: `wrong-${MARK}` } }, /MongoDB .* refused the user name or password/],
    [{ reader: { url: `mongodb://${mongodb}/?tls=true&tlsCAFile=${ca}` } }, /credentials/],
    [{ reader: { url: `mongodb://${login}@${mongodb}/?tls=true` } }, /TLS to MongoDB.*tlsCAFile/s],
    [{ reader: { url: `${reader.url}.missing` } }, /cert\.pem\.missing/],
    [{ reader: { url: `mongodb://app:${PASSWORD}@${mongodb}` } }, /percent-encode/],
    [{ writer: { ...writer, password: `wrong-${MARK}` } }, /ClickHouse.*password/s],
    [{ writer: { url: writer.url } }, /certificate/],
  ] as const;
  for (const [mistake, message] of mistakes) {
    const { status, json, stdout, stderr } = await s.run(s.job({ reader, writer, ...mistake }));
    expect.soft({ status, error: json.error }).toEqual({ status: 2, error: expect.stringMatching(message) });
    expect(stdout + stderr).not.toContain(MARK);
    expect(stdout + stderr).not.toMatch(STACK_FRAME);
  }
  const state = join(s.folder, 'state');
  expect(existsSync(state)).toBe(false);

  const { status, stdout, stderr } = await s.run(s.job({ reader, writer }), '--log-level', 'debug');
  expect(status, stderr).toBe(0);
  const files = readdirSync(state, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const kept = files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1'));
  for (const text of [stdout, stderr, ...kept]) expect(text).not.toContain(MARK);

  const beside = { username: 'app', password: PASSWORD };
  await seed(s, dated([2]));
  await succeed(
    s,
    s.job({
      reader: { ...beside, url: reader.url.replace(`${login}@`, '') },
      writer: { ...writer, ...beside, url: `https://${clickhouse}` },
    }),
  );
  expect(await ids(s)).toEqual([1, 2]);
});

test('a server that cannot be reached is named with what to check, and no state is made', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const [mongodb, clickhouse] = [await s.proxyMongo(), await s.proxyClickHouse()];
  const job = s.job({ retry: { attempts: 1 } });
  async function expectFailure(host: string) {
    const { status, json, stderr } = await s.run(job);
    expect(status).toBe(1);
    expect(json.error).toMatch(new RegExp(`${host}.*\nCheck`));
    expect(stderr).not.toMatch(STACK_FRAME);
  }

  clickhouse.on(() => faults.cut);
  await expectFailure(new URL(clickhouse.url).host);
  clickhouse.heal();
  mongodb.down();
  s.env.MONGODB_URL += '&serverSelectionTimeoutMS=200';
  await expectFailure(mongodb.host);
  expect(existsSync(join(s.folder, 'state'))).toBe(false);
});

test.each([
  `mongodb://app:${MARK}@host/shop`,
  `mongodb://app:a ${MARK}@host/shop`,
  `http://me@work:${MARK}@127.0.0.1:1`,
  `http://127.0.0.1:1/?password=a ${MARK}`,
])('%s in the wrong place on the command line is not repeated with its password', async (url) => {
  const s = await scenario();
  for (const args of [
    [url],
    ['run', url],
    ['check', url],
    ['plan', url],
    ['run', 'job.yaml', `--url=${url}`],
    ['run', 'job.yaml', '--log-level', url],
  ]) {
    const { status, stdout, stderr } = await s.cli([...args, '--json']);
    expect(status).toBe(2);
    expect(stdout + stderr).not.toContain(MARK);
  }
});
