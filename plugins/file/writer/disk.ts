// Reads and durably changes a file. No function keeps the file open, so the next call notices if it was moved or
// replaced.
import { type FileHandle, mkdir, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { SyncError } from '../../../src/plugin/index.js';
import { ifMissing } from '../errors.js';

async function withFile<Result>(
  path: string,
  flags: string,
  use: (file: FileHandle) => Promise<Result>,
): Promise<Result> {
  const file = await open(path, flags);
  return use(file).finally(() => file.close());
}

/** Gives undefined if there is no such file. */
export async function readSize(path: string): Promise<number | undefined> {
  const info = await stat(path).catch(ifMissing);
  if (!info || info.isFile()) return info?.size;
  throw SyncError.refused(
    `${path} is ${info.isDirectory() ? 'a folder' : 'not a plain file'}.`,
    'Let `path` name a file, or use the `stdout` writer.',
  );
}

/** Reads a range of bytes. Gives fewer if the file ends earlier, and none if it is missing. */
export async function readPart(path: string, start: number, end: number): Promise<Buffer> {
  const read = await withFile(path, 'r', (file) =>
    file.read(Buffer.alloc(end - start), 0, end - start, start),
  ).catch(ifMissing);
  return read ? read.buffer.subarray(0, read.bytesRead) : Buffer.alloc(0);
}

export function truncateFile(path: string, length: number): Promise<void> {
  return withFile(path, 'r+', async (file) => {
    await file.truncate(length);
    await file.sync();
  });
}

export async function append(path: string, bytes: Buffer, isNew: boolean): Promise<void> {
  const topmost = isNew ? await mkdir(dirname(path), { recursive: true }) : undefined;
  await withFile(path, 'a', async (file) => {
    await file.appendFile(bytes);
    await file.sync();
  });
  if (!isNew || process.platform === 'win32') return;
  // A new file or folder survives a crash only after the folder that holds it is synced.
  for (let entry = path; entry.length >= (topmost ?? path).length; entry = dirname(entry)) {
    await withFile(dirname(entry), 'r', (folder) => folder.sync());
  }
}
