import { expect, test } from 'vitest';
import { readFile, told } from './direct.js';

test('keeps every digit and every type', async () => {
  const same = [
    '2147483648',
    '1.0',
    '-0.0',
    '{"$numberLong":"-9223372036854775808"}',
    '{"$date":"2026-01-01T00:00:00.001Z"}',
    '{"$date":{"$numberLong":"-1"}}',
    '{"$oid":"0123456789abcdef01234567"}',
    '{"$binary":{"base64":"AQI=","subType":"00"}}',
    '{"$timestamp":{"t":4000000000,"i":1}}',
    '{"$oid":"not one","other":["😀",null]}',
  ];
  const cases = [
    ...same.map((text) => [text, text]),
    ['9007199254740993', '{"$numberLong":"9007199254740993"}'],
    ['18446744073709551615', '{"$numberDecimal":"18446744073709551615"}'],
    ['0.1234567890123456789012', '{"$numberDecimal":"0.1234567890123456789012"}'],
  ];
  const { texts, info } = await readFile('a.jsonl', cases.map(([given]) => `{"v": ${given}}\r\n\n`).join(''));
  expect(texts).toEqual(cases.map(([, read]) => `{"v":${read}}`));
  expect(info.schema).toBeUndefined();
});

test('rejects each line that it would have to change', async () => {
  const cases: [string, RegExp][] = [
    ['{"a":', /cannot be read as JSON/],
    ['[1]', /not a JSON object/],
    ['{"a":1,"a":2}', /Duplicate key/],
    [`{"a":${'1'.repeat(35)}}`, /at most 34 digits/],
    ['{"a":{"$numberInt":"x"}}', /not a number/],
    ['{"a":{"$numberLong":"9223372036854775808"}}', /out of the range/],
    ['{"a":{"$date":"soon"}}', /not a valid date/],
    ['{"a":{"$date":"2026-01-01T00:00:00.000001Z"}}', /finer than/],
    ['{"a":{"$oid":"x"}}', /not valid Extended JSON/],
    ['{"a":"\\ud800"}', /surrogate/],
    ['{"__proto__":"x"}', /__proto__/],
    [`{"a":${'['.repeat(300)}${']'.repeat(300)}}`, /200 levels/],
    [`{"a":${'['.repeat(100_000)}`, /nested too deeply/],
  ];
  const { rows, unreadable } = await readFile(
    'a.ndjson',
    [...cases.map(([line]) => line), '{"ok":1}'].join('\n'),
  );
  expect(rows).toEqual([{ ok: 1 }]);
  expect(unreadable).toMatchObject(
    cases.map(([text, reason], index) => ({
      document: { line: index + 1, text },
      reason: expect.stringMatching(reason),
    })),
  );
});

test('picks and types columns by their paths', async () => {
  const wide = '1'.repeat(40);
  const columns = [
    'id',
    { name: 'sum', from: 'a.b', type: 'decimal' },
    { name: 'a', type: 'json' },
    { name: 'at', type: 'timestamp' },
    'none',
  ];
  const { rows } = await readFile('a.jsonl', `{"id":1,"a":{"b":${wide}},"at":"2026-01-01","x":1}`, {
    columns,
  });
  expect(rows).toEqual([
    { id: 1, sum: wide, a: `{"b":${wide}}`, at: { $date: '2026-01-01T00:00:00Z' }, none: null },
  ]);
});

test('says that a JSON array is none of its formats', async () => {
  expect(await told(readFile('a.json', '[\n{"a":1}\n]'))).toMatch(/is a JSON array.*jq/);
});

test('refuses UTF-16 without a mark as a whole, until `encoding` names it', async () => {
  const content = Buffer.from('{"a":"x"}\n{"a":"y"}\n', 'utf16le');

  expect(await told(readFile('a.jsonl', content))).toMatch(/a.jsonl, on line 1, has a NUL.*`encoding`/);
  expect((await readFile('a.jsonl', content, { encoding: 'utf-16le' })).rows).toEqual([
    { a: 'x' },
    { a: 'y' },
  ]);
});
