// Reads the file that a `${file:PATH}` names.
import { closeSync, constants, openSync, readSync, statSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { decodeText } from '../../plugin/helpers/decode.js';

const MAX_BYTES = 64 * 1024;

/** A `problem` continues a sentence that starts with the key that names the file. It never quotes the file's text. */
export type SecretFile = { value: string; problem?: undefined } | { value?: undefined; problem: string };

const MISSING = "does not exist; mount the secret there, or correct the file's path";
const FORBIDDEN = 'may not be read; let the user that runs Tidemark read it';
const REASONS: Record<string, string> = {
  ENOENT: MISSING,
  ENOTDIR: MISSING,
  EACCES: FORBIDDEN,
  EPERM: FORBIDDEN,
};

/** Says what is wrong with the path as it is written. It does not look at the disk. */
export function pathProblem(path: string): string | undefined {
  if (path.includes('${')) return 'has a variable inside a ${file:…}; write out the whole path';
  if (path.includes(':-')) return 'gives a ${file:…} a default, which only a variable can have; remove it';
  // A bundle or a Temporal worker has another folder than the job file, so a relative path would name another file.
  if (!isAbsolute(path))
    return 'has a ${file:…} whose path is not absolute; write it as in ${file:/run/secrets/NAME}';
  return undefined;
}

/** Reads one byte more than the limit at most. It does not go by the file's size, which is 0 for some virtual files. */
function readStart(path: string): Buffer {
  // Without O_NONBLOCK, this would wait forever if a pipe has just taken the file's place.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const bytes = Buffer.alloc(MAX_BYTES + 1);
    let length = 0;
    for (let count; (count = readSync(file, bytes.subarray(length))) > 0;) length += count;
    return bytes.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

function decode(bytes: Buffer, path: string): string | undefined {
  try {
    const text = decodeText(bytes, path);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Gives the file's text without its byte order mark and its final line breaks. It follows symbolic links. */
export function readSecretFile(written: string): SecretFile {
  const problem = pathProblem(written);
  if (problem) return { problem };
  // A Temporal worker checks the resolved path. As it is written, a `..` after a link could lead to another file.
  const path = resolve(written);
  const failure = (reason: string): SecretFile => ({ problem: `needs the file ${written}, which ${reason}` });

  let bytes: Buffer;
  try {
    const stat = statSync(path);
    if (stat.isDirectory()) return failure('is a folder; name the file in it that holds the secret');
    if (!stat.isFile()) return failure('is a pipe, a socket or a device; put the secret in a regular file');
    bytes = readStart(path);
  } catch (error) {
    const code = String((error as NodeJS.ErrnoException).code);
    return failure(REASONS[code] ?? `cannot be read (${code}); check its path`);
  }
  if (bytes.length > MAX_BYTES)
    return failure(`is larger than ${MAX_BYTES / 1024} KiB; name a file that holds only the secret`);
  const text = decode(bytes, path);
  if (text === undefined) return failure('is not text; save the secret as UTF-8');
  const value = text.replace(/(?<![\r\n])[\r\n]+$/, '');
  return value === '' ? failure('is empty; write the secret into it') : { value };
}
