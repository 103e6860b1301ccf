// A job's text, and the limits that hold for every dialect.
import { closeSync, openSync, readSync } from 'node:fs';
import { SyncError } from '../../plugin/errors.js';
import { decodeText } from '../../plugin/helpers/decode.js';

export const MAX_BYTES = 1024 * 1024;
export const MAX_DEPTH = 64;

/** Reads one byte past the limit at most, whatever kind of file it is. */
export function readLimited(path: string): Buffer {
  const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
  let length = 0;
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    for (let read = -1; read !== 0 && length < buffer.length; length += read) {
      read = readSync(file, buffer, length, buffer.length - length, null);
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[String(code)] ?? message;
    throw SyncError.refused(
      `Cannot read the job file ${path}: ${reason}.`,
      'Give the path of a YAML or JSON job file.',
    );
  } finally {
    if (file !== undefined) closeSync(file);
  }
  return buffer.subarray(0, length);
}

export function jobText(bytes: Buffer, path: string): string {
  if (bytes.length > MAX_BYTES)
    throw SyncError.refused(
      `${path} is larger than 1 MiB.`,
      'Check that it is a job file, or split the job.',
    );
  return decodeText(bytes, path).replace(/\r+\n?/g, '\n');
}

export function tooDeep(path: string): SyncError {
  return SyncError.refused(`${path} is nested more than ${MAX_DEPTH} levels deep.`, 'Flatten the job.');
}
