// Reads a bundle's archive. A file is passed on only if the manifest lists it with the same checksum.
import { open } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { SyncError } from '../../plugin/errors.js';
import { truncate } from '../../plugin/helpers/text.js';
import {
  damaged,
  type ListedFile,
  type Manifest,
  MANIFEST,
  MAX_MANIFEST_BYTES,
  parseManifest,
  sha256,
} from '../manifest.js';

/** More bytes than tar puts between two files, or after the last. */
const MAX_PADDING = 1024 * 1024;

export interface Receiver {
  manifest(manifest: Manifest): void;
  file(listed: ListedFile, content: Buffer): void;
}

type AcceptContent = (content: Buffer) => void;

const quote = (path: string): string => JSON.stringify(truncate(path));

async function openTar(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
  const bytes = file.createReadStream({ start: 0 });
  // A browser may have decompressed the file. `pipeline` passes an error on to the stream that it returns.
  return buffer.readUInt16BE() === 0x1f8b ? pipeline(bytes, createGunzip(), () => undefined) : bytes;
}

/** Passes the manifest and then each listed file to `receiver`. An entry's header is checked before its content is kept. */
export async function readArchive(bundle: string, receiver: Receiver): Promise<Manifest> {
  let manifest: Manifest | undefined;
  const expected = new Map<string, ListedFile>();

  const expectManifest = ({ path, size }: ReadEntry): AcceptContent => {
    const folder = path.slice(0, path.indexOf('/') + 1);
    if (path !== folder + MANIFEST) throw damaged(bundle, 'it does not start with a manifest');
    if (size > MAX_MANIFEST_BYTES) throw damaged(bundle, 'its manifest is larger than 32 MiB');
    return (content) => {
      manifest = parseManifest(content, bundle);
      for (const file of manifest.files) expected.set(folder + file.path, file);
      receiver.manifest(manifest);
    };
  };
  const expectFile = ({ path, size }: ReadEntry): AcceptContent => {
    const listed = expected.get(path);
    if (!listed) throw damaged(bundle, `${quote(path)} is not in its manifest, or comes twice`);
    const mismatch = (): SyncError => damaged(bundle, `${listed.path} does not match its checksum`);
    if (size !== listed.size) throw mismatch();
    return (content) => {
      if (sha256(content) !== listed.sha256) throw mismatch();
      expected.delete(path);
      receiver.file(listed, content);
    };
  };

  await readEntries(bundle, (entry) => (manifest ? expectFile(entry) : expectManifest(entry)));
  if (!manifest) throw damaged(bundle, 'it has no manifest');
  const [missing] = expected.values();
  if (missing) throw damaged(bundle, `${missing.path} is missing`);
  return manifest;
}

/** Calls `onHeader` for each plain file, and then the function that it returns. The first error ends the reading. */
async function readEntries(path: string, onHeader: (entry: ReadEntry) => AcceptContent): Promise<void> {
  const parser = new Parser({ strict: true });
  const failures: unknown[] = [];
  let padding = 0;
  const guarded = (step: () => void): void => {
    try {
      if (failures.length === 0) step();
    } catch (error) {
      failures.push(error);
    }
  };
  const readEntry = (entry: ReadEntry): void => {
    if (entry.type !== 'File') throw damaged(path, `${quote(entry.path)} is no plain file`);
    const accept = onHeader(entry);
    const chunks: Buffer[] = [];
    padding = -entry.size;
    entry.on('end', () => {
      guarded(() => {
        accept(Buffer.concat(chunks));
      });
    });
    entry.on('data', (chunk) => chunks.push(chunk));
  };
  parser.on('error', (error) => failures.push(error));
  parser.on('ignoredEntry', () => failures.push(damaged(path, 'it holds something that is no plain file')));
  parser.on('entry', (entry: ReadEntry) => {
    guarded(() => {
      readEntry(entry);
    });
  });

  try {
    // The parser calls back before `write` returns, so reading stops at the first error.
    for await (const chunk of (await openTar(path)) as AsyncIterable<Buffer>) {
      if ((padding += chunk.length) > MAX_PADDING) throw damaged(path, 'it holds data outside its files');
      parser.write(chunk);
      if (failures.length > 0) throw failures[0];
    }
  } catch (error) {
    throw error instanceof SyncError ? error : unreadable(path, error as NodeJS.ErrnoException);
  }
}

function unreadable(path: string, { syscall, code, message }: NodeJS.ErrnoException): SyncError {
  if (syscall) return SyncError.refused(`Cannot read ${path}: ${message}.`, 'Check its permissions.');
  if (code === 'Z_BUF_ERROR') return damaged(path, 'it is cut short');
  return damaged(path, `it cannot be read as an archive (${message})`);
}
