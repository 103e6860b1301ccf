import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Binary, Decimal128, Double, Long, ObjectId } from 'bson';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { Batch } from '../../../src/plugin/index.js';
import { fileReader, jsonRows, readAll, type Stream, told, writing } from './direct.js';

async function written(options: object, rows: object[], stream: Stream = { sample: rows }) {
  const job = writing();
  const result = await (await job.open({ path: 'out', ...options }, {}, stream)).write(...rows);
  const bytes = readFileSync(join(job.folder, 'out'));
  return { ...result, bytes, text: bytes.toString(), folder: job.folder };
}

const ROW = {
  id: new ObjectId('0123456789abcdef01234567'),
  big: Long.MAX_VALUE,
  sum: new Decimal128('1.10'),
  ratio: new Double(0.1),
  at: new Date('2026-01-01T00:00:00.5Z'),
  raw: new Binary(Buffer.of(1, 2)),
  to: { city: 'Köln', zip: [1] },
  ok: true,
  none: null,
};

test('writes every value exactly, and JSON Lines read back as they were', async () => {
  expect((await written({}, [ROW])).text).toBe(
    'id,big,sum,ratio,at,raw,to,ok,none\n0123456789abcdef01234567,9223372036854775807,1.10,0.1,2026-01-01T00:00:00.500Z,AQI=,"{""city"":""Köln"",""zip"":[1]}",true,\n',
  );
  const { folder } = await written({ format: 'jsonl' }, [ROW]);
  expect((await readAll(fileReader(folder, { path: 'out', format: 'jsonl' }))).texts).toEqual(
    jsonRows(Batch.from([ROW])),
  );
});

test.each([
  {},
  { delimiter: '||', nullText: 'null' },
  { format: 'tsv', encoding: 'utf-16', compression: 'gzip' },
])('text and null read back as they were with %j', async (options) => {
  const rows = ['', null, 'null', ' a ', '"', 'a|', '\r', 'a\n\t,b'].map((v) => ({ v, n: '1' }));
  const { folder } = await written(options, rows);
  expect((await readAll(fileReader(folder, { path: 'out', nullText: '', ...options }))).rows).toEqual(rows);
});

test("writes a schema's fields, or the listed ones, in order", async () => {
  const schema = [
    { name: 'ok', type: 'boolean' },
    { name: 'none', type: 'any' },
  ] as Stream['schema'];
  expect((await written({ format: 'jsonl' }, [ROW], { schema })).text).toBe('{"ok":true,"none":null}\n');
  const options = {
    columns: ['to.city', 'absent'],
    header: ['City', 'X'],
    newline: '\r\n',
    nullText: '\\N',
    bom: true,
  };
  expect((await written(options, [ROW])).text).toBe('\ufeffCity,X\r\nKöln,\\N\r\n');
  expect(await told(written({ header: ['one'] }, [ROW], { schema }))).toMatch(
    /1 title, but rows have 2 columns/,
  );
});

test('rejects what the format or the encoding cannot hold, and counts what it changes', async () => {
  const at = new Date('2026-01-01T16:00:00Z');
  const rows = [
    { v: '王', at },
    { v: '😀' },
    { v: 'a,b' },
    { v: 'a\nb' },
    { v: '', at: new Date(+at + 1) },
    { v: 'c', late: 1 },
  ];
  const options = {
    format: 'text',
    encoding: 'gbk',
    timezone: 'Asia/Shanghai',
    formats: { timestamp: 'yyyy-MM-dd' },
  };
  const { bytes, rejections, converted } = await written(options, rows, { sample: [rows[0]] });
  expect(iconv.decode(bytes, 'gbk')).toBe('王,2026-01-02\n,2026-01-02\n');
  expect(rejections).toMatchObject([
    { row: 1, field: 'v', reason: 'gbk cannot hold the character 😀' },
    { row: 2, field: 'v', reason: expect.stringContaining('holds the delimiter') },
    { row: 3, field: 'v' },
    { row: 5, field: 'late', reason: expect.stringContaining('has no column') },
  ]);
  expect(converted).toEqual({
    'v: written like null': 1,
    'at: shortened by its format': 1,
  });
});

test.each(['csv', 'jsonl'])('rejects text that is not UTF-8 in %s', async (format) => {
  const broken = Buffer.from(Batch.encode({ v: 'x' }));
  broken[broken.indexOf('x')] = 0xff;
  expect((await written({ format }, [broken])).rejections).toMatchObject([
    { reason: 'its text is not valid UTF-8' },
  ]);
});
