import {
  appendFileSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { writer } from '../../../plugins/file/writer/index.js';
import { type Files, folderWith, inspectRequest, told, writing } from './direct.js';

const REPLAY = { isReplay: true };
const INCREMENTAL = { isIncremental: true };

function job(options: { path?: string; [key: string]: unknown } = {}, files?: Files) {
  const { open, ...rest } = writing(files);
  const { path = 'out.csv' } = options;
  const file = join(rest.folder, path);
  return {
    ...rest,
    file,
    open: (run = {}, stream = {}, changes = {}) =>
      open({ path, ...options, ...changes }, run, { sample: [{ n: 0 }], ...stream }),
    text: () => String(path.endsWith('.gz') ? gunzipSync(readFileSync(file)) : readFileSync(file)),
  };
}

/** Row 1 is acknowledged, row 2 is written, and row 3 is torn. */
async function crashed(options = {}) {
  const j = job(options);
  const task = await j.open();
  await task.commit({ n: 1 });
  await task.write({ n: 2 });
  await task.write({ n: 333 });
  truncateSync(j.file, statSync(j.file).size - 2);
  return j;
}

test.each([{}, { path: 'new/folder/out.csv.gz' }, { mode: 'overwrite' }, { mode: 'create' }])(
  'a resume cuts off what was not acknowledged, with %j',
  async (options) => {
    const j = await crashed(options);
    await (await j.open(REPLAY)).write({ n: 2 });
    await (await j.open(REPLAY)).commit({ n: 2 }, { n: 333 });
    await (await j.open({ task: 1 })).commit({ n: 4 });
    expect(j.text()).toBe('n\n1\n2\n333\n4\n');
  },
);

test('rejects that are sent between a crash and its resume stay', async () => {
  const j = await crashed({ mode: 'overwrite' });
  await (await j.open({ kind: 'keys', plannedAt: 2 })).commit({ n: 9 });
  await (await j.open(REPLAY)).commit({ n: 2 });
  expect(j.text()).toBe('n\n1\n9\n2\n');
});

test.each([
  [/has bytes after the first 4/, (file) => appendFileSync(file, 'from another program\n')],
  [/has become shorter/, (file) => truncateSync(file, 3)],
  [/was replaced/, (file) => writeFileSync(file, 'x\n1\n2\n33')],
])('refuses to resume in a file that %s, and leaves it alone', async (message, change) => {
  const j = await crashed();
  change(j.file);
  const before = j.text();
  expect(await told(j.open(REPLAY))).toMatch(message);
  expect(j.text()).toBe(before);
});

test('cuts nothing that it has no record of, and notices a file that goes in mid-task', async () => {
  const j = await crashed();
  j.shared.clear();
  expect(await told(j.open(REPLAY))).toMatch(/has bytes after the first 4/);
  truncateSync(j.file, 4);
  const task = await j.open(REPLAY);
  rmSync(j.file);
  expect(await told(task.write({ n: 2 }))).toMatch(/out.csv is gone/);
});

test('says to finish a run with the options that it began with', async () => {
  const j = await crashed();
  expect(await told(j.open(REPLAY, {}, { encoding: 'gbk' }))).toMatch(
    /other format options. Finish this run/,
  );
});

test('after a reset it takes back only a torn write', async () => {
  const j = await crashed();
  j.reset();
  await (await j.open({ plannedAt: 2 })).commit({ n: 5 });
  expect(j.text()).toBe('n\n1\n2\n5\n');
});

test('a file keeps its header and columns, and one that is moved away is begun anew', async () => {
  const j = job();
  const plan = (plannedAt: number, sample: object[]) =>
    j.open({ kind: 'incremental', plannedAt }, { ...INCREMENTAL, sample });
  await plan(1, []);
  expect(readdirSync(j.folder)).toEqual([]);
  await (await plan(2, [])).commit({ a: 1, b: 2 });
  const result = await (await plan(3, [{ c: 0, b: 0 }])).commit({ c: 3, b: 3 }, { b: 4 });
  expect([j.text(), result.rejections]).toMatchObject(['a,b\n1,2\n,4\n', [{ row: 0, field: 'c' }]]);
  expect(await told(j.open({ plannedAt: 4 }, {}, { columns: ['b'] }))).toMatch(
    /has the columns a, b, but the rows have b/,
  );
  expect(await told(j.open({ plannedAt: 4 }, {}, { delimiter: ';' }))).toMatch(/other format options/);

  // This plan fails before its first row, and is resumed when the file has gone.
  await plan(5, []);
  rmSync(j.file);
  await (await plan(5, [{ c: 0 }])).commit({ c: 5 });
  expect(j.text()).toBe('c\n5\n');
});

test("adds to another's file under its header, if the rows fit", async () => {
  const j = job({}, { 'out.csv': '\ufeffx,n\r\na,1' });
  const task = await j.open();
  await task.commit({ n: 2 });
  expect([j.text(), task.destination.resendHazard]).toEqual(['\ufeffx,n\r\na,1\n,2\n', expect.any(String)]);
  expect(await told(job({}, { 'out.csv': 'x\n' }).open())).toMatch(/has the columns x, but the rows have n/);
  const torn = { 'out.gz': gzipSync('n\n1\n').subarray(0, -1) };
  expect(await told(job({ path: 'out.gz' }, torn).open())).toMatch(/not a whole gzip file/);
});

test("adds to another's file only in that file's encoding", async () => {
  const utf16 = { 'out.csv': Buffer.from('\ufeffn\n1\n', 'utf16le') };
  expect(await told(job({}, utf16).open())).toMatch(/byte order mark of another encoding than utf-8/);
  expect(await told(job({ format: 'jsonl' }, utf16).open())).toMatch(/byte order mark of another encoding/);
  const latin1 = { 'out.csv': Buffer.from('n\ncafé\n', 'latin1') };
  expect(await told(job({}, latin1).open())).toMatch(/out.csv:2: the text is not valid UTF-8.*`encoding`/);

  const j = job({ encoding: 'utf-16' }, utf16);
  await (await j.open()).commit({ n: 2 });
  expect(readFileSync(j.file, 'utf16le')).toBe('\ufeffn\n1\n2\n');
});

test('an empty copy replaces, `create` refuses, and a dry run touches nothing', async () => {
  const j = job({}, { 'out.csv': 'old\n' });
  expect(await told(j.open({}, {}, { mode: 'create' }))).toMatch(/out.csv exists/);
  const { destination } = await j.open({ dryRun: true }, {}, { mode: 'create' });
  expect(destination.findings).toMatchObject([{ level: 'fatal', rule: 'file-exists' }]);
  const dry = await j.open({ dryRun: true }, {}, { mode: 'overwrite', format: 'text' });
  expect((await dry.write({ n: 'a,b' }, { n: 1 })).rejections).toHaveLength(1);
  expect(j.text()).toBe('old\n');
  await j.open({}, {}, { mode: 'overwrite' });
  expect(j.text()).toBe('n\n');
});

test('fills in the path, and keeps any name inside its folder', async () => {
  const j = job({ path: '{reader}/{stream}/{time:yyyy}_{time}.csv', timezone: 'Asia/Shanghai' });
  for (const name of ['..', '../a{time}']) await j.open({}, { name });
  expect(readdirSync(join(j.folder, 'reader'))).toEqual(['%2E%2E', '%2E.%2Fa%7Btime%7D']);
  expect(readdirSync(join(j.folder, 'reader/%2E%2E'))).toEqual(['1970_19700101-080000-001.csv']);
});

test('refuses a path under which rows would be mixed or lost', async () => {
  expect(await told(job().open({}, { manyStreams: true }))).toMatch(/Add \{stream\}/);
  expect(await told(job().open({}, { manyReaders: true }))).toMatch(/Add \{reader\}/);
  expect(await told(job({ mode: 'overwrite', path: '{time:yyyy}' }).open({}, INCREMENTAL))).toMatch(
    /Add \{time\}/,
  );
  expect(await told(job({ path: 'out' }, { 'out/a': '' }).open())).toMatch(/is a folder/);

  const context = { job: 'job', directory: folderWith(), timeout: 1000 };
  const [one, other] = ['{stream}.csv', 'orders.csv'].map((path) =>
    writer.create(writer.options.parse({ path }), context),
  );
  onTestFinished(() => one.close());
  await one.inspect(inspectRequest());
  expect(await told(other.inspect(inspectRequest()))).toMatch(/Two writers of orders would share/);
});
