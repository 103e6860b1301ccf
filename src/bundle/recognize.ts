// Tells a bundle from a job file. Every command does that, so this module imports nothing of ours.
import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** A file with such a name counts as a bundle even if it is empty or overwritten, so that its error says so. */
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

/** Whether the path is a bundle's file or an extracted bundle. A pipe is never read, because that would consume its data. */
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
