import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasAmbiguousLogin } from '../../../src/plugin/helpers/url.js';
import { forThisTest, scenario } from '../../support/index.js';
import { INVENTED_HOSTS } from '../../support/invented-hosts.js';
import { listen } from '../../support/listen.js';

/** Each password in this file has this piece, which no message has by chance. */
const PIECE = 'Zq9';

function expectQuietRefusal({
  status,
  stdout,
  stderr,
}: {
  status: number | null;
  stdout: string;
  stderr: string;
}) {
  expect((stdout + stderr).toLowerCase()).not.toContain(PIECE.toLowerCase());
  expect(status, stdout + stderr).toBe(2);
}

const withReader = (more: string) =>
  `reader: { use: mongodb, url: '\${MONGODB_URL}', database: a, collection: b, ${more} }`;

test.each([
  withReader('password: abc,Zq9'),
  withReader('password: abc, Zq9'),
  withReader('password: abc,Zq9: def'),
  withReader('password Zq9'),
  withReader('password: "abc\\uZq9def"'),
  withReader('password: !Zq9! '),
  'hooks: { afterFailure: { use: command, command: [echo], env: { API_KEY: abc,Zq9 } } }',
  'extends: ftp://bob:Zq9@files.test/base.yaml',
  'extends: https:/bob:Zq9@files.test/base.yaml',
])('a job file with %s is refused without a piece of the password', async (line) => {
  const s = await scenario();
  const reader = line.startsWith('reader') ? '' : withReader('');
  writeFileSync(join(s.folder, 'job.yaml'), `${line}\n${reader}\nwriter: { use: stdout }\n`);
  expectQuietRefusal(await s.run('job.yaml'));
});

test.each([
  'run job.yaml --password=Zq9',
  'run job.yaml --apikey=Zq9',
  'run job.yaml -Ddb.password=Zq9',
  'run DB_PWD=Zq9',
  'DB_PWD=Zq9 run',
  'run bob:Zq9@files.test/job.yaml',
  'run ftp://bob:Zq9@job.yaml',
  'schedule https:/bob:Zq9@files.test/job.yaml',
])('`sync %s` is refused without the password', async (command) => {
  expectQuietRefusal(await (await scenario()).cli([...command.split(' '), '--json']));
});

test('the start of a password is never dialled as a host and a port', async () => {
  const s = await scenario();
  await s.orders.insertOne({ updateDate: new Date(0) });
  let connections = 0;
  const server = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  // The user is bob.test, and the password starts with the digits of this server's port.
  const start = `bob.test:${forThisTest(await listen(server)).host.split(':')[1]}`;
  const run = (job: string) => s.cli(['run', job, '--json'], { env: INVENTED_HOSTS });
  const runText = (name: string, text: string) => {
    writeFileSync(join(s.folder, name), text);
    return run(name);
  };

  expectQuietRefusal(await run(`http://${start}/Zq9@files.test/job.yaml`));
  expectQuietRefusal(await run(`http://${start}?Zq9=a@files.test/job.yaml`));
  const hooks = { afterSuccess: { use: 'webhook', url: `http://${start}/Zq9@chat.test/hook` } };
  expectQuietRefusal(await run(s.job({ hooks })));
  expectQuietRefusal(await run(s.job({ reader: { url: `mongodb://ann:p@${start}?Zq9=a@db.test` } })));

  writeFileSync(
    join(s.folder, 'base.yaml'),
    'reader: { use: mysql, database: a, table: b }\nwriter: { use: stdout }',
  );
  expectQuietRefusal(
    await runText('job.yaml', `extends: base.yaml\nreader: { url: mysql://${start},Zq9@db.test/a }`),
  );

  const connection = [{ jdbcUrl: [`jdbc:mysql://${start}/a?Zq9@db.test/a`], querySql: ['SELECT 1'] }];
  const reader = { name: 'mysqlreader', parameter: { username: 'bob', connection } };
  const job = { content: [{ reader, writer: { name: 'streamwriter' } }] };
  expectQuietRefusal(await runText('datax.json', JSON.stringify({ job })));

  expect(connections).toBe(0);
});

test('an @ that cannot end a login is allowed in a URL', () => {
  const plain = [
    'https://cdn.test/jobs@v1/a.yaml',
    'http://127.0.0.1:8080/@scope/a.yaml',
    'https://bob:p@ss@files.test:8443/a.yaml',
    'https://bob:pass@files.test/a.yaml?owner=ann@mail.test&v=1',
  ];
  const ambiguous = [
    'https://bob:/a@host/a.yaml',
    'https://bob:1\\a@host/',
    'https://bob:p@ss/word@host/a.yaml',
  ];
  expect([...plain, ...ambiguous].filter(hasAmbiguousLogin)).toEqual(ambiguous);
});

test('a list of columns may name a password beside a column without a field', async () => {
  const s = await scenario();
  const writer = 'writer: { use: postgres, url: postgres://db.test/a, columns: { password: hash, email } }';
  writeFileSync(join(s.folder, 'job.yaml'), `${withReader('')}\n${writer}\n`);
  expect((await s.cli(['bundle', 'job.yaml'])).status).toBe(0);
});

test("a document's key may look like a login", async () => {
  const s = await scenario();
  const { stdout, stderr } = await s.cli(['rejects', 'dismiss', s.job(), '{"email":"ann@mail.test"}']);
  expect(stdout + stderr).not.toContain('password');
});
