// Lists the files that the job's paths and globs name.
import { type Dirent, readdir } from 'node:fs';
import { stat } from 'node:fs/promises';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { escapePath, glob, type GlobOptions } from 'tinyglobby';
import { isGlob, SyncError } from '../../../src/plugin/index.js';
import type { SizedFile } from '../bytes.js';
import { errorCode, fileError, ifMissing } from '../errors.js';

/** A file as it was when it was listed. */
export interface ListedFile extends SizedFile {
  modified: number;
}

/** The lock file that Excel keeps beside an open file. */
const LOCK_FILE = /[/\\]~\$[^/\\]*$/;

const withSlashes = (path: string): string => path.replaceAll(sep, '/');

async function filesBelow(pattern: string): Promise<string[]> {
  const steps = withSlashes(pattern).split('/');
  const fixed = isGlob(pattern) ? steps.findIndex(isGlob) : steps.length;
  const below = steps.slice(fixed).join('/');
  const rest = below.replace(/[^*?/]+/g, escapePath) || '**';

  // The glob library silently skips a folder that it cannot read, which would lose rows. So its errors are caught here.
  let failure: Error | undefined;
  const watched = (path: string, _: unknown, done: (error: Error | null, found: Dirent[]) => void): void => {
    readdir(path, { withFileTypes: true }, (error, found) => {
      if (error && errorCode(error) !== 'ENOENT') failure = error;
      done(error, found);
    });
  };
  const fs = { readdir: watched } as GlobOptions['fs'];
  const cwd = `${steps.slice(0, fixed).join('/')}/`;
  const found = await glob([rest, `${rest}/**`], { cwd, absolute: true, fs });
  if (failure) throw failure;
  return found.filter((path) => !LOCK_FILE.test(path)).sort();
}

async function findMatches(given: string, directory: string): Promise<string[]> {
  const path = resolve(directory, given);
  const info = await stat(path).catch(ifMissing);
  if (info?.isFile()) return [path];
  if (info && !info.isDirectory())
    throw SyncError.refused(
      `${given} is a pipe or a device, which cannot be read twice.`,
      'Save its content to a file.',
    );
  const found = await filesBelow(path);
  if (found.length > 0) return found;
  throw SyncError.refused(
    `No file matches ${given}.`,
    `Check \`path\`. A relative one starts at ${directory}.`,
  );
}

export async function statFile(name: string, directory: string): Promise<ListedFile> {
  const path = resolve(directory, name);
  const { size, mtimeMs } = await stat(path);
  return { name, path, size, modified: Math.floor(mtimeMs) };
}

/** Lists each file once, in the order of the paths and then of the names. Refuses a path that matches no file. */
export async function listFiles(paths: readonly string[], directory: string): Promise<ListedFile[]> {
  const files = new Map<string, ListedFile>();
  for (const given of paths) {
    try {
      for (const path of await findMatches(given, directory)) {
        const name = withSlashes(isAbsolute(given) ? path : relative(directory, path));
        const file = await statFile(name, directory);
        files.set(file.path, file);
      }
    } catch (error) {
      throw fileError(error, 'read', given);
    }
  }
  return [...files.values()];
}

/** Gives `orders` for in/orders.csv.gz, in/orders-*.csv and orders/*.csv. */
export function streamNameFromPath(path: string): string | undefined {
  const fixed = path.split(/[*?]/, 1)[0]!;
  const step = fixed.split(/[/\\]/).findLast((each) => /[\p{L}\d]/u.test(each));
  return step?.replace(/(?<=.)\.\w+(\.gz)?$|[-_. ]+$/i, '');
}
