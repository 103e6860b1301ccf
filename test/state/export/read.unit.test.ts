import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { ExportInput } from '../../../src/state/export/parse.js';
import { readExport } from '../../../src/state/export/read.js';

const MIB = 1024 * 1024;
const text = readFileSync(
  new URL('../../plugins/sqlite-state/fixtures/export-2.json', import.meta.url),
  'utf8',
);
const original = JSON.parse(text);
const [stream] = original.streams;
const [reject] = stream.rejects;

const changed = (change: object) => JSON.stringify({ ...original, ...change });
const withStream = (change: object) => changed({ streams: [{ ...stream, ...change }] });
const keysIn = (order: 1 | -1) => (_: string, value: unknown) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -order : order)))
    : value;

/** An export with the checksum that the first release would give it. */
function signed(streams: object[], shared: unknown = original.shared) {
  const content = JSON.stringify([streams, shared], keysIn(1));
  return changed({ streams, shared, checksum: createHash('sha256').update(content).digest('hex') });
}

async function read(given: string | ExportInput['bytes'], limits?: ExportInput['limits']) {
  const bytes = typeof given === 'string' ? [Buffer.from(given)] : given;
  const { close, streams, ...rest } = await readExport({ name: 'export', bytes, limits });
  const lists = streams.map((each) => ({
    ...each,
    rejects: [...each.rejects],
    areas: [...(each.areas ?? [])],
  }));
  close();
  return { ...rest, streams: lists };
}

const byteByByte = (bytes: Buffer) => [...bytes].map((byte) => Uint8Array.of(byte));

test('an export of the first release is read whole', async () => {
  expect(await read(text)).toMatchObject({
    job: 'orders',
    shared: original.shared,
    streams: [{ stream: 'orders', rejects: [{ ...reject, summary: null }], areas: stream.areas }],
  });
});

test.each([
  ['sorted keys', [Buffer.from(JSON.stringify(original, keysIn(1), '\t'))]],
  ['reversed keys', [Buffer.from(JSON.stringify(original, keysIn(-1)))]],
  ['a byte order mark', byteByByte(Buffer.from(`\uFEFF${text}`))],
  ['UTF-16LE', byteByByte(Buffer.from(`\uFEFF${text}`, 'utf16le'))],
  ['UTF-16BE', byteByByte(Buffer.from(`\uFEFF${text}`, 'utf16le').swap16())],
])('an export with %s reads the same', async (_, bytes) => {
  expect(await read(bytes)).toEqual(await read(text));
});

test('lists that do not fit in memory come back whole and in order', async () => {
  const rejects = (sizes: number[]) =>
    sizes.map((size, time) => ({ ...reject, summary: null, time, reason: `🙂\ud800\n${'é'.repeat(size)}` }));
  const lists = [rejects([1, MIB, 2, 300_000, 300_000, 3]), [], rejects(Array(3000).fill(100))];

  const { streams } = await read(signed(lists.map((rejects) => ({ ...stream, rejects }))));

  expect(streams.map((each) => each.rejects)).toEqual(lists);
});

test('unknown keys count for the checksum, and are not imported', async () => {
  const odd = JSON.parse('{"10": 1, "9": [], "__proto__": {"rejects": [1]}, "job": "another"}');
  const given = signed([{ ...stream, ...odd, rejects: [{ ...reject, ...odd }] }]);

  expect((await read(given)).streams).toEqual((await read(text)).streams);
  await expect(read(given.replace('"another"', '"a third"'))).rejects.toThrow(/checksum/);
});

test.each([
  ['empty', '', /not JSON, or is cut short/],
  ['cut short', text.slice(0, 200), /cut short/],
  ['cut before its last brace', text.trimEnd().slice(0, -1), /cut short/],
  ['followed by another', text + text, /not JSON/],
  ['of something else', '[]', /not an export/],
  ['a number', '1', /not an export/],
  ['UTF-16 without a mark', byteByByte(Buffer.from(text, 'utf16le')), /export:1: the text has a NUL/],
  [
    'cut within a character',
    [Buffer.from(`{\n"format": "é`).subarray(0, -1)],
    /export:2: .* not valid UTF-8/,
  ],
  ['from a newer release', changed({ version: 3 }), /format 3, from a newer release/],
  [
    'from a newer release, which it says last',
    JSON.stringify({ streams: [{ rejects: [1] }], format: original.format, version: 3 }),
    /from a newer release/,
  ],
  ['from before the first release', changed({ version: 1 }), /format 1, from before the first release/],
  ['missing a part', changed({ streams: [{}] }), /damaged at streams\.0/],
  ['missing its rejects', withStream({ rejects: undefined }), /damaged at streams\.0\.rejects\.$/],
  ['without a list of rejects', withStream({ rejects: {} }), /damaged at streams\.0\.rejects\.$/],
  [
    'damaged in a reject',
    withStream({ rejects: [reject, { ...reject, document: '?' }, null] }),
    /damaged at streams\.0\.rejects\.1\.document\.$/,
  ],
  ['damaged in the plugin state', withStream({ areas: [[]] }), /damaged at streams\.0\.areas\.0\.$/],
  ['edited by hand', text.replace('false', 'true'), /checksum/],
  ['edited in a reject', withStream({ rejects: [{ ...reject, time: 1 }] }), /checksum/],
  ['short of a reject', withStream({ rejects: [] }), /checksum/],
])('an export that is %s is refused', async (_, given, message) => {
  await expect(read(given)).rejects.toThrow(message);
});

const IN_LIST = '{"streams": [{"rejects": [';
const SMALL_LIMITS = { length: MIB, values: 10_000 };

test.each([
  ['string', '{"job": "', 'x', /larger than 1 MiB/],
  ['reject', `${IN_LIST}{"document": "`, 'x', /larger than 1 MiB/],
  ['row of spaces', IN_LIST, ' ', /larger than 1 MiB/],
  ['list in a reject', `${IN_LIST}[`, '{},', /more than 10,000 parts/],
  ['list of streams', '{"streams": [', '{"rejects": []},', /more than 10,000 parts/],
  ['nesting', '', '{"a":', /nested more than 1,000 levels/],
  ['array', '[', '{},', /not an export/],
])('an endless %s is refused', async (_, start, repeated, message) => {
  function* endless() {
    yield Buffer.from(start);
    for (let count = 0; count < 1000; count++) yield Buffer.from(repeated.repeat(10_000));
    expect.unreachable('The input was read far beyond the limit.');
  }

  await expect(read(endless(), SMALL_LIMITS)).rejects.toThrow(message);
});

test('the limits apply to each reject, and not to their sum', async () => {
  const rejects = Array(5000).fill({ ...reject, reason: 'x'.repeat(500) });

  const { streams } = await read(signed([{ ...stream, rejects }]), SMALL_LIMITS);

  expect(streams[0]!.rejects).toHaveLength(5000);
});

test('a value that is nested almost to the limit is read', async () => {
  const shared = { deep: JSON.parse(`${'{"a":'.repeat(998)}1${'}'.repeat(998)}`) };

  expect(JSON.stringify((await read(signed([stream], shared))).shared)).toBe(JSON.stringify(shared));
});
