import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { option } from '../../src/plugin/index.js';
import { JOB, refusal, settings } from './files.js';

const YAML = `${JOB}  table: 订单\nchannels: 2\n`;
const JSON_TEXT = JSON.stringify(parse(YAML), null, '\t');
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

async function meaning(name: string, content: string | Buffer) {
  return settings({ [name]: content });
}

test.each([
  ['a byte order mark', 'job.yaml', `\uFEFF${YAML}`],
  ['CRLF', 'job.yaml', YAML.replaceAll('\n', '\r\n')],
  ['UTF-16', 'job.yaml', utf16(`\uFEFF${YAML}`)],
  ['big-endian UTF-16', 'job.yaml', utf16(`\uFEFF${YAML}`).swap16()],
  ['a number in quotes', 'job.yaml', YAML.replace('channels: 2', 'channels: "2"')],
  ['a number with a fraction of zero', 'job.yaml', YAML.replace('channels: 2', 'channels: 2.0')],
  ['braces and no quotes', 'job.yaml', JSON_TEXT.replaceAll('"', '').replaceAll('\t', ' ')],
  ['JSON', 'job.json', JSON_TEXT],
  ['JSON on one line', 'job.json', JSON.stringify(parse(YAML))],
  ['JSON in UTF-16 with CRLF', 'job.json', utf16(`\uFEFF${JSON_TEXT.replaceAll('\n', '\r\n')}`)],
  [
    'comments in JSON',
    'job.json',
    `// Orders\n${JSON_TEXT.replace('"writer"', '/* to\nhere */ "writer"')} // end`,
  ],
  ['trailing commas in JSON', 'job.jsonc', JSON_TEXT.replace(/\n(\t*\})/g, ',\n$1')],
])('a job with %s loads the same', async (_, name, content) => {
  expect(await meaning(name, content)).toEqual(await meaning('job.yaml', YAML));
});

test('comments in JSON do not shift the line of a mistake', async () => {
  const text = `/* one\ntwo */\n${JSON_TEXT.replace('{', '{\n"chanels": 1,')}`;
  expect(await refusal({ 'job.json': text })).toContain('job.json:4: `chanels`');
});

test('a file in another encoding is refused at its first bad line', async () => {
  const latin1 = Buffer.from(`${JOB}  table: café\n`, 'latin1');
  expect(await refusal({ 'job.yaml': latin1 })).toContain('job.yaml:10: the text is not valid UTF-8');
});

test('UTF-16 without a byte order mark is not guessed', async () => {
  expect(await refusal({ 'job.yaml': utf16(YAML) })).toContain('job.yaml:10: the text is not valid UTF-8');
});

test.each(['007', '1.10', '1e3', '0x1F', '12345678901234567890'])(
  'the password %s keeps its spelling',
  async (text) => {
    expect((await settings(`${JOB}  password: ${text}\n`)).writer.password).toBe(text);
  },
);

test('numbers in a filter and in `initial` stay numbers, with every digit', async () => {
  const text = JOB.replace('updateDate', 'n\n  initial: 9007199254740993').replace(
    'orders',
    'orders\n  filter: { price: 1.10 }',
  );
  const { reader, incremental } = await settings(text);
  expect(JSON.stringify(reader.filter)).toContain('"price":1.1}');
  expect(incremental?.initial).toEqual({ $numberLong: '9007199254740993' });
});

test.each([
  ['2m', 120_000],
  ['2 min', 120_000],
  [' 2 Minutes ', 120_000],
  ['1h 30m', 5_400_000],
  ['1.5s', 1500],
  ['500ms', 500],
  [0, 0],
  [120, undefined],
  ['-2m', undefined],
  ['2 months', undefined],
])('the duration %j is %s ms', (given, milliseconds) => {
  expect(option.duration.safeParse(given).data).toBe(milliseconds);
});
