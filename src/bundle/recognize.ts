// Every command asks this of its JOB, so it loads nothing else.
import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** So that one which is empty or overwritten is still reported as a bundle. */
const BUNDLE_EXTENSION = /\.(tgz|tar|tar\.gz|bundle)$/i;

function startsAsArchive(path: string): boolean {
  const start = Buffer.alloc(263);
  const file = openSync(path, 'r');
  try {
    readSync(file, start);
  } finally {
    closeSync(file);
  }
  return start.readUInt16BE() === 0x1f8b || start.toString('latin1', 257) === 'ustar\0';
}

/** A bundle's file, or the folder that tar made of one. A pipe is never read, since that would use it up. */
export function isBundle(path: string): boolean {
  try {
    const stat = statSync(path);
    if (stat.isDirectory())
      return ['manifest.json', 'job.json'].every((name) => existsSync(join(path, name)));
    return stat.isFile() && (BUNDLE_EXTENSION.test(path) || startsAsArchive(path));
  } catch {
    return false;
  }
}
