// Installed packages as one tree without links, in which Node finds for each the version that it has here.
import { realpathSync } from 'node:fs';
import { join, posix } from 'node:path';
import { packageFolder } from '../../job/plugins/external.js';
import { type Package, readPackage } from '../../job/plugins/package-json.js';
import { SyncError } from '../../plugin/errors.js';
import { MAX_PATH } from '../manifest.js';
import type { Wanted } from './local-files.js';
import { type Budget, type Content, filesIn, tooLarge } from './files.js';

/** Tidemark has a place of its own, and types are never loaded. */
const UNNEEDED_PACKAGE = /^(tidemark$|@types\/)/;
/** Types, source maps, and what a compiler left. */
const UNNEEDED_FILE = /\.(d\.[cm]?ts|[cm]?[jt]s\.map|o)$|(^|\/)obj(\.target)?\//;

/** Those that are installed. Only a missing one that it cannot do without is refused. */
export function dependenciesOf(parent: Package, by: string): Wanted[] {
  const { dependencies, optionalDependencies, peerDependencies } = parent;
  return Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })
    .filter((name) => !UNNEEDED_PACKAGE.test(name))
    .flatMap((name) => {
      const folder = packageFolder(name, parent.folder);
      if (folder) return { name, by, folder: realpathSync(folder) };
      if (!(name in dependencies) || name in optionalDependencies) return [];
      throw SyncError.refused(
        `${parent.folder} needs ${name}, which is not installed.`,
        'Run `npm install`.',
      );
    });
}

/**
 * Gives each package's folder by its place. `root` and each `by` are places too. A package goes to the root if its
 * name is free there, and otherwise below what needs it. Parents go first, so none hides what another has found.
 */
export function layOut(root: string, wanted: readonly Wanted[]): Map<string, string> {
  const placed = new Map<string, string>();
  const seenFrom = (place: string, name: string): string | undefined =>
    placed.get(`${place}/node_modules/${name}`) ??
    (place === root ? undefined : seenFrom(posix.dirname(place), name));

  const queue = [...wanted].sort((a, b) => a.by.length - b.by.length);
  for (const { name, by, folder } of queue) {
    const seen = seenFrom(by, name);
    if (seen === folder) continue;
    const place = `${seen === undefined ? root : by}/node_modules/${name}`;
    if (place.length > MAX_PATH)
      throw tooLarge(`has packages that need other versions of each other, such as ${name}`);
    placed.set(place, folder);
    queue.push(...dependenciesOf(readPackage(folder), place));
  }
  return placed;
}

export function contentsOf(folders: Map<string, string>, budget: Budget): [string, Content][] {
  return [...folders].flatMap(([place, folder]) =>
    [...filesIn(folder)]
      .filter((name) => !UNNEEDED_FILE.test(name))
      .map((name): [string, Content] => [`${place}/${name}`, budget.read(join(folder, name))]),
  );
}
