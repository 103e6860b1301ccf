import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { SyncError } from '../../src/plugin/index.js';
import { errorCode } from './errors.js';

export interface SizedFile {
  /** The path as the job spells it, for messages. */
  name: string;
  path: string;
  size: number;
}

/** Reads a file in chunks, and unpacks it if it is gzip. Gzip that is cut short or damaged is an error. */
export async function* readChunks({ name, path, size }: SizedFile, isGzip: boolean): AsyncGenerator<Buffer> {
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
    throw errorCode(error).startsWith('Z_') ? damaged((error as Error).message) : error;
  }
  // zlib stops without an error at a zero byte after a gzip member, even if more data follows.
  if (gunzip.bytesWritten < size) throw damaged('other bytes follow its data');
}
