import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import { findExceededLimit, MAX_BYTES, MAX_FILES } from '../manifest.js';

export interface Content {
  bytes: Buffer;
  executable?: true;
  /** Set if only its owner may read it once `tar` has extracted it. */
  isPrivate?: true;
}

/** A file's path in the bundle, and its content. */
export type Entry = [path: string, content: Content];

export function tooLarge(why: string): SyncError {
  return SyncError.refused(
    `The bundle is past a limit: it ${why}.`,
    'Leave out large files, or copy them beside it.',
  );
}

/** Reads the files of one bundle, and stops as soon as they are past its limits. */
export class LimitedReader {
  private readonly files: { path: string; size: number }[] = [];
  private bytes = 0;

  read(path: string): Content {
    const { size, mode } = statSync(path);
    if (this.files.push({ path, size }) > MAX_FILES || (this.bytes += size) > MAX_BYTES)
      throw tooLarge(`${findExceededLimit(this.files)!}, with ${path}`);
    return { bytes: readFileSync(path), executable: mode & 0o100 ? true : undefined };
  }
}

/** Packages are packed only where code imports them. The other names often hold credentials. */
const NEVER_PACKED = /^(node_modules|\.git|\.npmrc|\.env(\..*)?|\.tidemark)$/;

/** Lists the plain files below a folder, as relative paths. Links are followed, unless they make a loop. */
export function* listFiles(folder: string, above: string[] = []): Generator<string> {
  const real = realpathSync(folder);
  if (above.includes(real)) return;
  for (const name of readdirSync(folder).sort()) {
    if (NEVER_PACKED.test(name)) continue;
    const stat = statSync(join(folder, name), { throwIfNoEntry: false });
    if (stat?.isFile()) yield name;
    else if (stat?.isDirectory())
      for (const inner of listFiles(join(folder, name), [...above, real])) yield `${name}/${inner}`;
  }
}
