import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar';
import { expect, test } from 'vitest';
import { sha256 } from '../../src/bundle/manifest.js';
import { checkNeeds, openBundle } from '../../src/bundle/open/open.js';
import { testFolder } from '../support/folder.js';
import { write } from './files.js';

const CODE = '0123456789abcdef';
const STEP = `${CODE}/files/step.js`;
const listed = (path: string, text = '{}') => ({ path, size: text.length, sha256: sha256(text) });

function entry(path: string, text = '{}', more: HeaderData = {}) {
  const block = Buffer.alloc(512);
  new Header({ path, size: text.length, type: 'File', mode: 0o644, ...more }).encode(block);
  return Buffer.concat([block, Buffer.from(text), Buffer.alloc(-text.length & 511)]);
}

function archive(changes: object = {}, entries = [entry('b/job.json'), entry(`b/${STEP}`)]) {
  const manifest = {
    ...{
      format: 'tidemark-bundle',
      version: 1,
      tidemark: '9.0.0',
      job: 'b',
      createdAt: '2026-01-01T00:00:00Z',
    },
    ...{ code: CODE, directory: 'files', plugins: [], packages: [], variables: [] },
    files: [listed('job.json'), listed(STEP)],
    ...changes,
  };
  return gzipSync(
    Buffer.concat([entry('b/manifest.json', JSON.stringify(manifest)), ...entries, Buffer.alloc(1024)]),
  );
}

function opening(bytes: Buffer) {
  const folder = testFolder();
  const logged: string[] = [];
  writeFileSync(join(folder, 'b.tgz'), bytes);
  return { folder, logged, open: () => openBundle(join(folder, 'b.tgz'), (_, line) => logged.push(line)) };
}

const after = (...more: Buffer[]) => archive({}, [entry('b/job.json'), entry(`b/${STEP}`), ...more]);
const listing = (...files: object[]) => archive({ files: [listed('job.json'), ...files] });
const holding = (job: string) => archive({ files: [listed('job.json', job)] }, [entry('b/job.json', job)]);

test.each([
  ['has no manifest', () => Buffer.alloc(0)],
  ['cannot be read as an archive', () => gzipSync('text '.repeat(1000))],
  ['is cut short', () => archive().subarray(0, -12)],
  ['does not start with a manifest', () => gzipSync(entry('package/package.json'))],
  ['step.js does not match its checksum', () => archive({}, [entry('b/job.json'), entry(`b/${STEP}`, '[]')])],
  ['step.js is missing', () => archive({}, [entry('b/job.json')])],
  ['comes twice', () => after(entry(`b/${STEP}`))],
  ['is not in its manifest', () => after(entry('b/../../outside'))],
  ['is no plain file', () => after(entry(`b/${CODE}/link`, '', { type: 'SymbolicLink', linkpath: '..' }))],
  ['is no plain file', () => after(entry(`b/${CODE}/link`, '', { type: 'Link', linkpath: 'b/job.json' }))],
  ['wrong at files.1.path', () => listing(listed(`${CODE}/../../../outside`))],
  ['wrong at files.1.path', () => listing(listed(join(testFolder(), 'outside')))],
  ['wrong at files.1.path', () => listing(listed(`${CODE}/..\\..\\outside`))],
  ['wrong at code', () => archive({ code: '..' })],
  ['wrong at directory', () => archive({ directory: '../..' })],
  ['lists a file twice', () => listing(listed(STEP), listed(STEP))],
  ['holds more than 1 GiB', () => listing({ ...listed(STEP), size: 2 ** 31 })],
  ['more than 100,000 files', () => archive({ files: Array(100_001).fill(0) })],
  ['larger than 32 MiB', () => gzipSync(entry('b/manifest.json', '', { size: 2 ** 30 }))],
  ['does not match its checksum', () => archive({}, [entry('b/job.json', '', { size: 2 ** 32 })])],
  ['data outside its files', () => after(Buffer.alloc(2 ** 21))],
  ['nested more than 64 levels', () => holding(`{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}`)],
  ['format 2, from a newer release', () => archive({ version: 2 })],
  [
    'native code for Node 8 (ABI 57) on aix-ppc64',
    () => archive({ platform: { system: 'aix-ppc64', abi: '57', node: '8.0.0' } }),
  ],
])('a bundle is refused, and leaves no file: %s', async (message, bytes) => {
  const { folder, open } = opening(bytes());
  await expect(open()).rejects.toMatchObject({ kind: 'refused', message: expect.stringContaining(message) });
  expect(readdirSync(folder, { recursive: true }).filter((name) => name !== '.tidemark')).toEqual(['b.tgz']);
});

test('a plugin that this release lacks is named', async () => {
  const bundle = await opening(archive({ plugins: [{ kind: 'reader', use: 'tape' }] })).open();
  expect(() => checkNeeds(bundle)).toThrow('needs the reader tape');
});

test('unpacking gets past what a killed one left, another at the same time, and a changed file', async () => {
  const { folder, logged, open } = opening(archive());
  const root = join(folder, '.tidemark');
  write(root, { [`part-old/${STEP}`]: '{', [`part-live/${STEP}`]: '{' });
  utimesSync(join(root, 'part-old'), 0, 0);
  await Promise.all([open(), open(), open()]);
  expect(readdirSync(root)).toEqual([CODE, 'part-live']);
  expect(logged).toEqual([]);

  write(root, { [STEP]: '[]', [`${CODE}/files/notes.txt`]: 'written by a script' });
  await open();
  expect(readFileSync(join(root, STEP), 'utf8')).toBe('{}');
  expect(existsSync(join(/are in (.*)\.$/.exec(logged[0]!)![1]!, 'files/notes.txt'))).toBe(true);
});
