import { appendFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { MAX_ROW_LENGTH } from '../../../plugins/file/reader/lines.js';
import { range } from '../../support/steps.js';
import { fileReader, folderWith, jsonRows, readAll, readFile, told } from './direct.js';

const FILES = {
  'job/in (1)/a.csv': 'id,v\n1,a\n',
  'job/in (1)/deep/b.csv.gz': Buffer.concat([gzipSync('v,id\nb,'), gzipSync('2\n')]),
  'job/in (1)/_SUCCESS': '',
  'job/in (1)/.hidden': 'x',
  'job/in (1)/~$a.csv': 'x',
  'job/more/[c].csv': 'id,v\n3,c\n',
  'job/odd.csv': 'id,w\n4,d\n',
};

test('reads files, folders and globs as one stream, each file once', async () => {
  const job = join(folderWith(FILES), 'job');
  const ids = async (...path: string[]) =>
    (await readAll(fileReader(job, { path }))).rows.map(({ id }) => id).join();
  expect(await ids('in (1)', 'more/[c].csv', 'in (1)/a.csv')).toBe('1,2,3');
  expect(await ids('*/?.csv', '../job/m*', join(job, '**/*.gz'))).toBe('1,3,2');
  expect(await ids('*/[c].*')).toBe('3');
  expect(await told(ids('more', 'none/*.csv'))).toMatch(/No file matches none\/\*.csv/);
  expect(await told(ids('more', 'odd.csv'))).toMatch(/differ in their columns.*odd.csv has id, w/);
  expect(jsonRows(await fileReader(job, { path: 'in (1)' }).sample(''))).toEqual([
    '{"id":"1","v":"a"}',
    '{"v":"b","id":"2"}',
  ]);
  const names = ['in/orders.csv.gz', 'in/orders-*.csv', 'orders/**/*.csv', '*.csv'].map((path) =>
    fileReader(job, { path }).streams(),
  );
  expect((await Promise.all(names)).flat()).toEqual(['orders', 'orders', 'orders', 'job']);
});

test('is the same source in a moved folder, and another instance when a file changes', async () => {
  const folder = folderWith(FILES);
  const describe = async (job: string) =>
    (await fileReader(join(folder, job), { path: 'more' }).describe('')).source;
  const before = await describe('job');
  const [slice] = await fileReader(join(folder, 'job'), { path: 'more' }).split('', { channels: 1 });
  renameSync(join(folder, 'job'), join(folder, 'moved'));
  expect(await describe('moved')).toEqual(before);

  const read = () => readAll(fileReader(join(folder, 'moved'), { path: 'more' }), slice);
  expect((await read()).rows).toHaveLength(1);
  appendFileSync(join(folder, 'moved/more/[c].csv'), '4,d\n');
  expect(await describe('moved')).toEqual({
    ...before,
    instance: expect.not.stringMatching(before.instance),
  });
  expect(await told(read())).toMatch(/has changed since the run was planned/);
});

test('resumes exactly from every position, across chunks and quoted line breaks', async () => {
  const notes = range(3000).map((id) =>
    id === 1500 ? '王\r\n'.repeat(60_000) : id % 7 ? `王${id}` : `a"\n,${id}`,
  );
  const text = `id,note\r\n${notes.map((note, id) => `${id},"${note.replaceAll('"', '""')}"\r\n`).join('')}`;
  const source = fileReader(folderWith({ 'a.csv.gz': gzipSync(text) }), { path: 'a.csv.gz' });
  const { batches, rows, texts } = await readAll(source, { batchLimit: { records: 700 } });
  expect(rows.map(({ note }) => note)).toEqual(notes);
  expect(batches.map(({ length }) => length)).toEqual([700, 700, 700, 700, 200]);
  for (const [index, { marks }] of batches.entries()) {
    expect((await readAll(source, { position: marks.position })).texts).toEqual(
      texts.slice(700 * (index + 1)),
    );
  }
});

test('puts a repeated key into a later batch, and rejects a row without one', async () => {
  const { batches, unreadable } = await readFile('a.jsonl', '{"k":1}\n{"k":2}\n{"k":1,"n":2}\n{}', {
    key: 'k',
  });
  expect(batches.map((batch) => [batch.length, batch.marks.position])).toEqual([
    [2, 2],
    [1, 4],
  ]);
  expect(unreadable).toMatchObject([{ field: 'k' }]);
});

test('fails on gzip that is not whole, and on a row over the limit', async () => {
  const whole = gzipSync(`id\n${range(50_000).join('\n')}\n`);
  for (const bytes of [
    whole.subarray(0, -1),
    whole.subarray(0, 5000),
    Buffer.alloc(0),
    Buffer.concat([whole, Buffer.alloc(1), whole]),
  ]) {
    expect(await told(readFile('a.csv.gz', bytes))).toMatch(/a.csv.gz is not a whole gzip file/);
  }
  expect(await told(readFile('a.csv', `id\n${'x'.repeat(MAX_ROW_LENGTH + 1)}`))).toMatch(
    /Line 2 of a.csv is longer than a row's limit/,
  );
});
