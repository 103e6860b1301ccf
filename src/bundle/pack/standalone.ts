// What a standalone bundle adds: the job's packages, Tidemark itself, and the script that starts it.
import { existsSync, realpathSync } from 'node:fs';
import { join, posix } from 'node:path';
import { packageFolder } from '../../job/plugins/external.js';
import { ownPackage, type Package, readPackage } from '../../job/plugins/package-json.js';
import { SyncError } from '../../plugin/errors.js';
import { formatPlatform, MAX_PATH, type Platform } from '../manifest.js';
import { type Content, type Entry, type LimitedReader, listFiles, tooLarge } from './files.js';
import type { ImportedPackage } from './local-files.js';

/** Tidemark has a place of its own, and types are never loaded. */
const UNNEEDED_PACKAGE = /^(tidemark$|@types\/)/;
/** Types, source maps, and what a compiler left. */
const UNNEEDED_FILE = /\.(d\.[cm]?ts|[cm]?[jt]s\.map|o)$|(^|\/)obj(\.target)?\//;

/** Finds a package's installed dependencies. A missing one is refused, unless it is optional or a peer. */
function findDependencies(parent: Package, by: string): ImportedPackage[] {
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
 * Arranges the packages as one tree without links, in which each import finds the version that it finds here.
 * Returns a map from a path in the bundle to the installed folder. `root` and each `by` are paths in the bundle too.
 * A package goes to the root if its name is free there, and otherwise below its importer. Parents are placed first,
 * so that no package hides one that was already found.
 */
export function layOutPackages(root: string, wanted: readonly ImportedPackage[]): Map<string, string> {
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
    queue.push(...findDependencies(readPackage(folder), place));
  }
  return placed;
}

export function readPackageFiles(folders: Map<string, string>, reader: LimitedReader): Entry[] {
  return [...folders].flatMap(([place, folder]) =>
    [...listFiles(folder)]
      .filter((name) => !UNNEEDED_FILE.test(name))
      .map((name): Entry => [`${place}/${name}`, reader.read(join(folder, name))]),
  );
}

/** Tidemark is placed above the job's files, so that they can import it. They cannot import its own packages. */
const PLACE = 'node_modules/tidemark';

export const START = 'start.cjs';

/** Reads Tidemark and its production dependencies. The optional ones, which are large, stay out. */
export function readRuntimeFiles(reader: LimitedReader): Entry[] {
  const own = ownPackage();
  const wanted = findDependencies({ ...own, optionalDependencies: {}, peerDependencies: {} }, PLACE);
  const folders = new Map([[`${PLACE}/dist`, join(own.folder, 'dist')], ...layOutPackages(PLACE, wanted)]);
  const extras = ['package.json', 'LICENSE'].filter((name) => existsSync(join(own.folder, name)));
  return [
    ...extras.map((name): Entry => [`${PLACE}/${name}`, reader.read(join(own.folder, name))]),
    ...readPackageFiles(folders, reader),
  ];
}

/** The script has old syntax, so that even a Node that cannot parse Tidemark prints the reason. Tidemark checks the rest. */
export function startScript(code: string, platform: Platform): Content {
  const script = `#!/usr/bin/env node
// Runs this bundle: node ${START} [COMMAND] [FLAGS]. The command is \`run\` unless another is named.
if (process.versions.modules !== '${platform.abi}') {
  console.error('This bundle holds native code for ${formatPlatform(platform)}, and this is Node ' +
    process.versions.node + '. Use that Node, or make the bundle again with this one.');
  process.exit(2);
}
var cli = require('path').join(__dirname, '${code}/${PLACE}/dist/cli.js');
var args = process.argv.slice(2);
var words = /^(state|rejects)$/.test(args[0]) ? 2 : /^[a-z]/.test(args[0] || '') ? 1 : 0;
process.argv = [process.argv[0], cli].concat(words ? args.slice(0, words) : 'run', __dirname, args.slice(words));
new Function('url', 'return import(url)')(require('url').pathToFileURL(cli).href);
`;
  return { bytes: Buffer.from(script), executable: true };
}
