import { createWriteStream, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { SyncError } from '../../plugin/errors.js';
import { isBundle } from '../recognize.js';
import type { Entry } from './files.js';

const BLOCK = 512;

/** Writes only plain files, with no owner. */
function* encodeTar(files: Iterable<Entry>, mtime: Date): Generator<Buffer> {
  for (const [path, { bytes, executable, isPrivate }] of files) {
    const mode = isPrivate ? 0o600 : executable ? 0o755 : 0o644;
    const header = new Header({ path, mode, mtime, size: bytes.length, type: 'File', uid: 0, gid: 0 });
    const block = Buffer.alloc(BLOCK);
    if (header.encode(block)) yield new Pax({ path }).encode();
    yield Buffer.concat([block, bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)]);
  }
  yield Buffer.alloc(2 * BLOCK);
}

export function checkOutput(path: string): void {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat && !(stat.isFile() && isBundle(path)))
    throw SyncError.refused(`${path} exists, and is no bundle's file.`, 'Name another file with --output.');
}

/** Writes a temporary file and renames it, so that a run which starts meanwhile finds the old bundle or the new one. */
export async function writeArchive(path: string, files: Iterable<Entry>, mode: number): Promise<void> {
  const part = `${path}.${process.pid}.part`;
  try {
    mkdirSync(dirname(path), { recursive: true });
    // A file that exists would keep its mode.
    rmSync(part, { force: true });
    const output = createWriteStream(part, { flags: 'wx', mode, flush: true });
    await pipeline(encodeTar(files, new Date()), createGzip(), output);
    renameSync(part, path);
  } catch (error) {
    rmSync(part, { force: true });
    throw SyncError.refused(
      `Cannot write ${path}: ${(error as Error).message}.`,
      'Name another file with --output.',
    );
  }
}
