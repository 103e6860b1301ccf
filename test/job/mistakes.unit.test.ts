import { describe, expect, test } from 'vitest';
import { JOB, load, refusal } from './files.js';

test.each([
  ['chanels: 2', 'job.yaml:10: `chanels` is not a known key; did you mean `channels`?'],
  ['  tabel: x', 'job.yaml:10: `writer.tabel` is not a known key; did you mean `table`?'],
  ['  columns:\n    a: { form: b }', ':11: `writer.columns.a.form` is not a known key; did you mean `from`?'],
  ['  columns:\n    a: Point', ':11: `writer.columns.a` has the type Point, which cannot be used'],
  ['  columns:\n    a: { type: Point }', ':11: `writer.columns.a.type` has the type Point'],
  ['  columns:\n    a: 7', ':11: `writer.columns.a` must be a type'],
  ['  columns:\n    _version: UInt64', ":11: `writer.columns._version` is one of Tidemark's own columns"],
  ['  columns: { a: String }\n  overrides: { b: String }', ':11: `writer.overrides` cannot stand beside'],
  ['  onLoss: drop', ':10: `writer.onLoss` must be reject, round, truncate, clamp or null'],
  ['  timezone: Mars/Base', ':10: `writer.timezone` must be a time zone'],
  ['streams:\n  a:\n    writter: {}', ':12: `streams.a.writter` is not a known key; did you mean `writer`?'],
  ['streams:\n  a:\n    writer:\n      tabel: x', ':13: `streams.a.writer.tabel` is not a known key'],
  ['retry: { delay: 5 }', ':10: `retry.delay` must be a duration with a unit'],
  ['channels: 1.5', ':10: `channels` must be a whole number from 1 to 256'],
  ['channels: many', ':10: `channels` must be a number'],
  ['errorLimit: { ratio: 5 }', ':10: `errorLimit.ratio` must be from 0 to 1'],
  ['  table: a\n  table: b', ':11: this key is given twice'],
  ['  table: *_log', ':10: a * starts an alias'],
  ['  table: {stream}', ':10: `writer.table` must be a name'],
  ['```', 'Remove the ``` lines'],
  ['  table:\u00a0a', 'no-break space'],
  ['\ttable: a', ':10: Tabs are not allowed'],
  ['state: { path: ${HOME}/x }', 'put a ${VARIABLE} in quotes'],
])('%j is refused with its line and cause', async (lines, message) => {
  expect(await refusal(`${JOB}${lines}\n`)).toContain(message);
});

test('all mistakes are listed at once', async () => {
  const message = await refusal(`${JOB.replace('use: mongodb', 'use: mongo')}  tabel: x\nchannels: 0\n`);
  expect(message).toContain(':2: `reader.use` names no reader; did you mean `mongodb`?');
  expect(message).toContain(':10: `writer.tabel`');
  expect(message).toContain(':11: `channels`');
});

test.each([
  ['over 1 MiB', JOB + '# padding\n'.repeat(110_000), 'larger than 1 MiB'],
  ['deep in brackets', `a: ${'['.repeat(400_000)}`, 'nested more than 64 levels'],
  ['deep in dashes', '- '.repeat(400_000), 'nested more than 64 levels'],
  [
    'deep in indentation',
    Array.from({ length: 1300 }, (_, depth) => `${' '.repeat(depth)}a:\n`).join(''),
    'nested more than 64 levels',
  ],
  ['an alias of itself', 'a: &a [*a]', 'nested more than 64 levels'],
  [
    'aliases that multiply',
    Array.from({ length: 30 }, (_, n) => `k${n}: &k${n} [${n ? `*k${n - 1}, `.repeat(9) : 1}]\n`).join(''),
    'Excessive alias count',
  ],
  ['empty', '', 'holds no job'],
])('a file that is %s is refused', async (_, text, message) => {
  expect(await refusal(text)).toContain(message);
});

test.each([
  JOB.replace('mongodb://127.0.0.1', 'mongodb://app:hunter2/x@127.0.0.1'),
  JOB.replace('http://127.0.0.1', 'http://app:hunter2#x@127.0.0.1'),
  JOB.replace('http://127.0.0.1', 'tcp://app:hunter2@127.0.0.1'),
  ...['"hunter2', '*hunter2', '!hunter2', '|hunter2', '[hunter2]', '{hunter2}', '"a"hunter2', ']hunter2'].map(
    (password) => `${JOB}  password: ${password}\n`,
  ),
  `${JOB}  password:hunter2\n`,
  `${JOB}  pasword: hunter2\n`,
  `${JOB}  tls: { password:hunter2 }\n`,
  `${JOB}  maxColumns: \${SECRET}\n`,
])('no message shows a password (%#)', async (text) => {
  expect(await refusal(text, { SECRET: 'hunter2' })).not.toContain('hunter2');
});

test('a password with a space is removed too, and the words around a port are not', async () => {
  const { redact } = await load(JOB.replace('mongodb://', 'mongodb://app:hunter 2@'));
  expect(redact('tried hunter 2 at http://host:8123 as me@home')).toBe(
    'tried *** at http://host:8123 as me@home',
  );
});

test("a job's passwords are removed from the words of drivers and servers", async () => {
  const text = `${JOB.replace('mongodb://', 'mongodb://app:p%40ss@')}  password: \${SECRET}\n`;
  const { redact } = await load(text, { SECRET: 'hunter2' });
  expect(redact('tried p@ss, p%40ss and hunter2 at http://u:other@host')).toBe(
    'tried ***, *** and *** at http://u:***@host',
  );
});

test("a password is removed from a URL whose user's name holds an @", async () => {
  const { redact } = await load(JOB);
  expect(redact('tried http://me@work:hunter2@host')).toBe('tried http://me@work:***@host');
});

const AUDIT_PLACES: [string, (value: string) => string][] = [
  ['audit', (value) => `${JOB}audit: ${value}\n`],
  ['streams.orders.audit', (value) => `${JOB}streams:\n  orders:\n    audit: ${value}\n`],
  [
    'nodes.reader.audit',
    (value) => `nodes:
  writer: { use: stdout, inputs: [reader] }
  reader:
    use: mongodb
    url: mongodb://127.0.0.1/shop
    collection: orders
    audit: ${value}\n`,
  ],
];

describe.each(AUDIT_PLACES)('`%s`', (key, jobWith) => {
  test.each([
    ['{ evry: 1h }', '.evry` is not a known key; did you mean `every`?'],
    ['{ every: 5 }', '.every` must be a duration with a unit'],
    ['{ budget: 5% }', '.budget` must be from 0 to 1; 5% is 0.05'],
    ['{ budget: 5 }', '.budget` must be from 0 to 1'],
    ['{ budget: 0 }', '.budget` must be more than 0; `audit: false` turns the audit off'],
    ['24h', '` must be true, false, or settings such as `{ every: 24h }`'],
  ])('refuses %s', async (value, message) => {
    expect(await refusal(jobWith(value))).toContain(`\`${key}${message}`);
  });

  test.each([
    ['off', false],
    ['false', false],
    ['true', { every: 86_400_000, budget: 0.05 }],
    ['{ every: 1h }', { every: 3_600_000, budget: 0.05 }],
    ['', undefined],
  ])('takes %j', async (value, audit) => {
    expect((await (await load(jobWith(value))).pipeline('orders')).audit).toEqual(audit);
  });
});
