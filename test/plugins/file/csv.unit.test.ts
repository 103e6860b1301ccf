import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { readFile, told } from './direct.js';

const CLEAN = 'id,name\n1,"Zoë, 王"\n2,Bo\n';
const ROWS = [
  { id: '1', name: 'Zoë, 王' },
  { id: '2', name: 'Bo' },
];

test.each([
  ['clean', CLEAN, {}],
  ['CRLF and a byte order mark', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`, {}],
  ['CR, and no end to the last line', CLEAN.trim().replaceAll('\n', '\r'), {}],
  ['semicolons', 'id;name\n1;Zoë, 王\n2;Bo\n', {}],
  ['tabs', 'id\tname\n1\tZoë, 王\n2\tBo\n', {}],
  ["Excel's sep line", 'sep=^\nid^name\n1^Zoë, 王\n2^Bo\n', {}],
  ['all in quotes', '"id","name"\n"1","Zoë, 王"\n"2","Bo"\n', {}],
  ['blank rows and columns', '\n,,,\nid,name,,\n1,"Zoë, 王",,\n\n, ,,\n2,Bo,,\n \n', {}],
  ['a space after each comma', 'id, name\n1, "Zoë, 王"\n2, Bo\n', {}],
  ['a title', `Report\n\n${CLEAN}`, { skipLines: 1 }],
  ['another order and case', 'Name,x,ID \n"Zoë, 王",,1\nBo,,2\n', { columns: ['id', 'name'] }],
  ['no header', CLEAN.slice(8), { header: false, columns: ['id', 'name'] }],
  ['GB18030', iconv.encode(CLEAN, 'gb18030'), { encoding: 'GB18030' }],
  ['UTF-16', iconv.encode(CLEAN, 'utf-16'), { encoding: 'utf-16' }],
  ["Excel's Unicode text", iconv.encode('\ufeffid\tname\r\n1\t"Zoë, 王"\r\n2\tBo\r\n', 'utf-16le'), {}],
  ["Java's UTF-16", iconv.encode(`\ufeff${CLEAN}`, 'utf-16be'), { encoding: 'utf-16' }],
  ['a byte order mark that overrules the option', `\ufeff${CLEAN}`, { encoding: 'gbk' }],
])('reads the same rows from a file with %s', async (_, content, options) => {
  const { rows, unreadable, info } = await readFile('a.csv', content, options);
  expect({ rows, unreadable, findings: info.findings }).toEqual({ rows: ROWS, unreadable: [], findings: [] });
  expect(info.schema).toEqual(['id', 'name'].map((name) => ({ name, type: 'string' })));
});

test.each([
  ['Report\nid;name\n1;Bo\n', {}, /Line 1 of a.csv has one value, but line 2.*skipLines/],
  ['Report,,\n,,\nid,name,x\n', { columns: ['id'] }, /has no column id. Its columns are Report\..*skipLines/],
  ['a,b;c\n', {}, /delimiter of a.csv is unclear/],
  ['id,,name\n', {}, /column 2 has no name/],
  ['id,id\n', {}, /the name of an earlier one, id/],
  [CLEAN, { key: 'nmae' }, /no column nmae.*Did you mean name/],
  [iconv.encode('id\n王\n', 'gbk'), {}, /a.csv:2: the text is not valid UTF-8.*`encoding`.*gbk/],
  [Buffer.from('id\n1\n', 'utf16le'), {}, /on line 1, has a NUL.*`encoding`.*utf-16le/],
  [Buffer.from('id\n王').subarray(0, -1), {}, /a.csv:2: the text is not valid UTF-8/],
  [Buffer.from('\ufeffid\n1', 'utf16le').subarray(0, -1), {}, /a.csv:2: the text is not valid UTF-16LE/],
  ['PK\x03\x04', {}, /a zip archive or an Excel workbook/],
  ['BZh91AY&SY', {}, /packed with bzip2/],
  [CLEAN, { columns: [{ name: 'n', type: 'int32', value: 'x' }] }, /In the column n, "x" is not a number/],
])('names the cause when it cannot read a file (%#)', async (content, options, message) => {
  expect(await told(readFile('a.csv', content, options))).toMatch(message);
});

test.each([
  ['utf-16le', '1,Bo\n2,Al\n', {}, 1],
  ['utf-16be', '1,Bo\n2,Al\n', {}, 1],
  ['utf-16le', '1\n2\n', {}, 1],
  ['utf-16le', '"1","Bo"\r\n"2","Al"\r\n', { columns: ['id', 'name'] }, 1],
  ['utf-16le', 'Report\n1\tBo\n2\tAl\n', { skipLines: 1, format: 'tsv' }, 2],
])(
  'refuses %s without a mark or a header, until `encoding` names it (%#)',
  async (encoding, text, given, line) => {
    const content = iconv.encode(text, encoding);
    const options = { header: false, ...given };
    expect(await told(readFile('a.csv', content, options))).toMatch(
      new RegExp(`a.csv, on line ${line}, has a NUL.*\`encoding\``),
    );
    const { rows } = await readFile('a.csv', content, { ...options, encoding });
    expect(rows.map((row) => Object.values(row)[0])).toEqual(['1', '2']);
  },
);

test('refuses UTF-16 in the other byte order, which would be one long header', async () => {
  const content = iconv.encode('id\n1\n2\n', 'utf-16be');

  expect(await told(readFile('a.csv', content, { encoding: 'utf-16' }))).toMatch(
    /other byte order.*utf-16be/,
  );
});

test('refuses a NUL anywhere in the first row, and keeps one in a later row', async () => {
  expect(await told(readFile('a.csv', 'id,"a\nb\0"\n'))).toMatch(/on line 1, has a NUL/);
  expect((await readFile('a.csv', 'id\na\0b\n')).rows).toEqual([{ id: 'a\0b' }]);
});

test('rejects each malformed row with its line, and reads the rest', async () => {
  const lines = [
    'id,note',
    '1,"two',
    'lines"',
    '2,"open',
    '3,"x"',
    '4',
    '5,a,b',
    '6,5" disk',
    'id,note',
    '7, "a"',
    '8,"a"b',
    '9,"never',
    '10,z',
  ];
  const { rows, unreadable } = await readFile('a.csv', lines.join('\r\n'));
  expect(rows.map(Object.values)).toEqual([
    ['1', 'two\r\nlines'],
    ['3', 'x'],
    ['6', '5" disk'],
    ['10', 'z'],
  ]);
  expect(unreadable.map(({ document }) => document)).toEqual(
    [4, 6, 7, 9, 10, 11, 12].map((line) => ({ file: 'a.csv', line, text: lines[line - 1] })),
  );
  expect(unreadable[1].reason).toMatch(/has 1 value, but the table has 2 columns.*\(a.csv, line 6\)/);
});

test.each([
  [{ type: 'int64' }, ' 9223372036854775807 ', '{"$numberLong":"9223372036854775807"}'],
  [{ type: 'int64' }, '9223372036854775808', /out of the range/],
  [{ type: 'uint64' }, '18446744073709551615', '{"$numberDecimal":"18446744073709551615"}'],
  [{ type: 'int32' }, '12.0', '12'],
  [{ type: 'int32' }, '(12)', '-12'],
  [{ type: 'int32' }, 'n/a', /add it to `nullText`/],
  [{ type: 'timestamp' }, '2026/1/31 8:05', '{"$date":"2026-01-31T08:05:00Z"}'],
  [{ type: 'timestamp', timezone: 'Europe/Berlin' }, '2026/3/29 2:30', /Europe\/Berlin skips/],
  [{ type: 'date' }, '45323', /a bare number/],
  [{ type: 'int32' }, '12.5', /not a whole number/],
  [{ type: 'int32' }, '', 'null'],
  [{ type: 'int32', emptyAsNull: false }, '', /not a number/],
  [{ type: 'int32' }, '1.000', /two ways/],
  [{ type: 'int64' }, '1.23457E+15', /spreadsheet's rounding/],
  [{ type: 'double' }, '0.10000000000000001', '0.1'],
  [{ type: 'double' }, '9007199254740993', /more digits than a double/],
  [{ type: 'double' }, '1e999', /more digits than a double/],
  [{ type: 'double' }, '-Infinity', '{"$numberDouble":"-Infinity"}'],
  [{ type: 'double' }, '1,5', /decimalMark/],
  [{ type: 'double', thousandsMark: ',' }, '1,5', /decimalMark/],
  [{ type: 'double', decimalMark: ',' }, '1.5', /decimalMark/],
  [{ type: 'double', decimalMark: ',', thousandsMark: '.' }, '-1.234.567,5', '-1234567.5'],
  [{ type: 'decimal' }, `${'9'.repeat(40)}.10`, `"${'9'.repeat(40)}.10"`],
  [{ type: 'decimal', precision: 4, scale: 2 }, '-.5', '{"$numberDecimal":"-0.50"}'],
  [{ type: 'decimal', precision: 4, scale: 2 }, '100', /more than 2 digits before/],
  [{ type: 'decimal', precision: 4, scale: 2 }, '0.001', /more than 2 digits after/],
  [{ type: 'boolean' }, 'TRUE', 'true'],
  [{ type: 'boolean' }, 'maybe', /neither/],
  [
    { type: 'timestamp', timezone: 'Asia/Shanghai' },
    '2026-01-01 08:00:00',
    '{"$date":"2026-01-01T00:00:00Z"}',
  ],
  [{ type: 'timestamp', scale: 6 }, '2026-01-01T00:00:00.000001Z', '"2026-01-01T00:00:00.000001Z"'],
  [{ type: 'timestamp' }, '2026-01-01T00:00:00.000001Z', /raise the column's `scale`/],
  [{ type: 'date' }, '01/02/2026', /give the column's `format`/],
  [{ type: 'date', format: 'dd/MM/yyyy' }, '01/02/2026', '"2026-02-01"'],
  [{ type: 'date' }, '2026-13-01', /not a valid time/],
  [{ type: 'date' }, '2026-01-01 10:00', /has a time of day/],
  [{ type: 'time' }, '12:00:00.50', '"12:00:00.5"'],
  [{ type: 'bytes' }, 'a b', /not base64/],
  [{ nullText: 'NULL' }, 'NULL', 'null'],
  [{ nullText: 'NULL' }, '"NULL"', '"NULL"'],
  [{ quote: false }, '"a', '"\\"a"'],
  [{ escape: '\\' }, '"a\\"b"', '"a\\"b"'],
  [{ encoding: 'windows-1252' }, '\x80', '"€"'],
])('with %j takes %j to %s', async ({ type, precision, scale, format, ...options }, cell, expected) => {
  const columns = [{ name: 'v', type, precision, scale, format }];
  const { texts, unreadable } = await readFile('a.csv', Buffer.from(`x|v\n1|${cell}\n`, 'latin1'), {
    columns,
    ...options,
  });
  if (typeof expected === 'string') expect(texts).toEqual([`{"v":${expected}}`]);
  else expect(unreadable).toMatchObject([{ field: 'v', reason: expect.stringMatching(expected) }]);
});

test('picks columns by index from rows of any width, and delivers a key that they leave out', async () => {
  const columns = [
    { name: 'b', index: 1, type: 'int64' },
    { name: 'tag', value: 'x' },
  ];
  const { rows, unreadable, info } = await readFile('a.csv', 'id,n\na,1\nb\nc,3,more\n', {
    columns,
    key: 'id',
  });
  expect(rows).toEqual([
    { b: 1, tag: 'x', id: 'a' },
    { b: 3, tag: 'x', id: 'c' },
  ]);
  expect(unreadable).toMatchObject([{ field: 'b', document: { line: 3 } }]);
  expect(info.schema.map(({ name }) => name)).toEqual(['b', 'tag']);
});

test('warns of an empty file, refuses a header that looks like a row, and can keep blank rows', async () => {
  expect((await readFile('a.csv', '\n')).info.findings).toMatchObject([{ rule: 'file-empty' }]);
  const { info, rows } = await readFile('a.csv', '1,Bo\n,\n\n', { skipBlank: 'lines' });
  expect(info.findings).toMatchObject([{ rule: 'file-header', level: 'fatal' }]);
  expect(rows).toEqual([{ 1: '', Bo: '' }]);
});
