import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { SyncError } from '../../src/plugin/index.js';
import { codeOf } from './errors.js';

export interface SizedFile {
  /** As the job would name it. */
  name: string;
  path: string;
  size: number;
}

/** A file's content in chunks, unpacked. Gzip that is cut short or damaged is an error. */
export async function* bytesOf({ name, path, size }: SizedFile, isGzip: boolean): AsyncGenerator<Buffer> {
  if (!isGzip) {
    yield* createReadStream(path);
    return;
  }
  const damaged = (why: string): SyncError =>
    new SyncError('permanent', `${name} is not a whole gzip file: ${why}.`, {
      fix: 'Get the file again. If it is not packed at all, set `compression: none`.',
    });
  const gunzip = createGunzip({ chunkSize: 64 * 1024 });
  try {
    // An error of either stream is thrown by the iteration.
    yield* pipeline(createReadStream(path), gunzip, () => undefined);
  } catch (error) {
    throw codeOf(error).startsWith('Z_') ? damaged((error as Error).message) : error;
  }
  // zlib takes a zero byte after a member for the end, whatever follows.
  if (gunzip.bytesWritten < size) throw damaged('other bytes follow its data');
}
