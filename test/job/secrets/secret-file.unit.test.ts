import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { convertJob } from '../../../src/job/convert-datax.js';
import { loadJobHeader, reviveJob } from '../../../src/job/load.js';
import { fill } from '../../../src/job/variables.js';
import { JobRegistry } from '../../../src/schedule/job-registry.js';
import { testFolder } from '../../support/folder.js';
import { dataxText, sqlReader } from '../datax/jobs.js';
import { JOB, load, refusal, settings } from '../files.js';

const SECRET = 'hunter2hunter2';

function saved(content: string | Buffer = `${SECRET}\n`, name = 'secret') {
  const path = join(testFolder(), name);
  writeFileSync(path, content);
  return path;
}

const from = (path: string) => `\${file:${path}}`;
const jobWith = (path: string) => `${JOB}  password: '${from(path)}'\n`;
const absent = () => join(testFolder(), 'absent');

test.each<[string, string | Buffer, string]>([
  ['no line break', 'abc', 'abc'],
  ['final line breaks', 'abc\r\n\n', 'abc'],
  ['spaces and inner line breaks', ' a\r\nb \n', ' a\r\nb '],
  ['a byte order mark', '\ufeffabc\n', 'abc'],
  ['UTF-16', Buffer.from('\ufeffäbc\r\n', 'utf16le'), 'äbc'],
  ['syntax', 'a: ${HOME} $${ ${file:/x} $&', 'a: ${HOME} $${ ${file:/x} $&'],
])('a file with %s gives its text', async (_, content, password) => {
  expect((await settings(jobWith(saved(content)))).writer.password).toBe(password);
});

test('links are followed, as Kubernetes makes them', async () => {
  const folder = testFolder();
  mkdirSync(join(folder, '..2026'));
  writeFileSync(join(folder, '..2026/password'), SECRET);
  symlinkSync('..2026', join(folder, '..data'));
  symlinkSync('..data/password', join(folder, 'password'));
  expect((await settings(jobWith(join(folder, 'password')))).writer.password).toBe(SECRET);
});

function made(make: (path: string) => unknown) {
  const path = absent();
  make(path);
  return path;
}

test.each<[string, () => string]>([
  ['does not exist; mount', absent],
  ['does not exist; mount', () => made((path) => symlinkSync('nowhere', path))],
  ['cannot be read (ELOOP)', () => made((path) => symlinkSync(path, path))],
  ['is a folder', testFolder],
  ['is a pipe', () => made((path) => execFileSync('mkfifo', [path]))],
  ['is a pipe, a socket or a device', () => '/dev/zero'],
  ['is empty', () => saved('')],
  ['is empty', () => saved('\ufeff\r\n')],
  ['is larger than 64 KiB', () => saved('x'.repeat(64 * 1024 + 1))],
  ['is not text', () => saved(Buffer.of(0x61, 0xff))],
  ['is not text', () => saved('abc\0')],
])('a file that %s is one mistake, named with its line (%#)', async (reason, make) => {
  const path = make();
  const message = await refusal(jobWith(path));
  expect(message).toContain(`:10: \`writer.password\` needs the file ${path}, which ${reason}`);
  expect(message).not.toContain('\n');
});

test.skipIf(process.getuid?.() === 0)('a file without permission is refused', async () => {
  const path = saved();
  chmodSync(path, 0);
  expect(await refusal(jobWith(path))).toContain('may not be read; let the user');
});

test.each([
  ['${file:secret}', 'whose path is not absolute'],
  ['${file:}', 'whose path is not absolute'],
  ['${file:/run/${STAGE}/secret}', 'has a variable inside'],
  ['${file:/secret:-x}', 'a default, which only a variable can have'],
  ['${NOT_SET:-${file:/secret}}', 'in the default of NOT_SET, where it is not read'],
  ['${file:/secret', 'write $${ for a literal one'],
])('%s is refused', async (text, message) => {
  expect(await refusal(`${JOB}  password: '${text}'\n`)).toContain(message);
});

test('an escape, a value and a variable called `file` read no file', async () => {
  const reference = from(saved());
  const texts = [`$${reference}`, '${A}', '${file:-x}', '${file}'];
  expect(fill(texts, { A: reference, file: '' }, [])).toEqual([reference, reference, 'x', '']);
});

test("the job's name cannot be a secret", async () => {
  expect(await refusal(`${JOB}name: '${from(saved())}'\n`)).toContain(
    ':10: `name` is shown in every log line',
  );
});

test('a base file and a stream may name files, and a value that is overridden needs none', async () => {
  const job = `extends: base.yaml
writer: { password: '${from(saved('own'))}' }
streams: { orders: { writer: { username: '${from(saved('of-stream'))}' } } }`;
  const base = `${jobWith(absent())}channels: '${from(saved('3\n'))}'\n`;
  expect(await settings({ 'job.yaml': job, 'base.yaml': base })).toMatchObject({
    channels: 3,
    writer: { password: 'own', username: 'of-stream' },
  });
});

test('a loaded job keeps its value, and its definition holds only the reference', async () => {
  const path = saved();
  const job = await load(jobWith(path));
  writeFileSync(path, 'rotated');

  expect(JSON.stringify([job.definition, job.nodes])).not.toContain(SECRET);
  expect(fill(from(path), job.variables, [])).toBe(SECRET);
  expect(fill(from(path), (await reviveJob(job.definition, {})).variables, [])).toBe('rotated');
});

test('the header needs the files of `state`, and no other', async () => {
  const job = saved(`${jobWith(absent())}state: { path: '${from(saved('/data/sync.db\n'))}' }\n`, 'job.yaml');
  expect(await loadJobHeader(job)).toMatchObject({ name: 'job', state: { path: '/data/sync.db' } });
});

test('the value is hidden under any key, also quoted, encoded, line by line, or at its greatest size', async () => {
  const [text, long] = ['one "1"\n  two/2', 'x'.repeat(64 * 1024)];
  const { redact } = await load(
    `${JOB}  preSql: ['SELECT ${from(saved(text))}', 'SELECT ${from(saved(long))}']\n`,
  );
  expect([text, JSON.stringify(text), encodeURIComponent(text), 'got two/2', long].map(redact)).toEqual([
    '***',
    '"***"',
    '***',
    'got ***',
    '***',
  ]);
});

test('a mistake in the job does not quote the value', async () => {
  const message = await refusal(`${JOB}transform: [{ use: script, file: './${from(saved())}.mjs' }]\n`);
  expect(message).toContain('***.mjs');
  expect(message).not.toContain(SECRET);
});

test("the scheduler's copy of a job hides a rotated value", async () => {
  const path = saved();
  const job = saved(`${jobWith(path)}schedule: { every: 1h }\n`, 'job.yaml');
  const registry = new JobRegistry([job], {}, () => undefined);
  await registry.refresh();
  await registry.refresh();
  writeFileSync(path, 'rotated');
  await registry.refresh();
  expect(registry.jobs[0].redact('a rotated one')).toBe('a *** one');
});

test('a DataX password may be a file, which stays a reference when the job is converted', async () => {
  const path = saved();
  const textWith = (file: string) => dataxText({ reader: sqlReader('mysql', { password: from(file) }) });
  expect((await settings({ 'job.json': textWith(path) })).reader.password).toBe(SECRET);

  for (const file of [path, absent()]) {
    const converted = await convertJob(saved(textWith(file), 'job.json'), {});
    expect(converted).toMatchObject({
      text: expect.stringContaining(`password: ${from(file)}`),
      variables: [],
    });
    expect(JSON.stringify(converted)).not.toContain(SECRET);
  }
});

test('a value that shapes a DataX job cannot be a file', async () => {
  const reader = sqlReader('mysql', {}, { jdbcUrl: [from(saved('jdbc:mysql://db/shop'))] });
  expect(await refusal({ 'job.json': dataxText({ reader }) })).toContain('cannot come from a ${file:…}');
});
