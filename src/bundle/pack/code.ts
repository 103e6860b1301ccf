// The part of a bundle that is unpacked.
import { dirname, join, posix, relative, sep } from 'node:path';
import { holdsPrivateKey } from '../../job/secrets/literals.js';
import { SyncError } from '../../plugin/errors.js';
import { FILES, isInnerPath } from '../manifest.js';
import type { LocalFiles } from './local-files.js';
import { contentsOf, layOut } from './packages.js';
import { runtimeFiles } from './standalone.js';
import type { Budget, Content } from './files.js';

export interface Code {
  files: [string, Content][];
  /** The place of the job's folder. */
  directory: string;
  notes: string[];
}

function commonFolder(folder: string, paths: readonly string[]): string {
  const hasAll = paths.every((path) => path.startsWith(join(folder, sep)));
  return hasAll || dirname(folder) === folder ? folder : commonFolder(dirname(folder), paths);
}

export function codeOf(local: LocalFiles, folder: string, standalone: boolean, budget: Budget): Code {
  const found = local.files;
  const root = commonFolder(folder, [...found.keys()]);
  const placeOf = (path: string): string => posix.join(FILES, ...relative(root, path).split(sep));
  const files = [...found].map(([path, content]): [string, Content] => [placeOf(path), content]);
  // Or a package.json beside the bundle would decide how the modules load.
  if (files.length > 0) files.push(['package.json', { bytes: Buffer.from('{}') }]);

  const notes: string[] = [];
  if (standalone) {
    const wanted = local.packages.map((each) => ({ ...each, by: placeOf(each.by) }));
    for (const [place, content] of contentsOf(layOut(FILES, wanted), budget)) {
      const hasKey = holdsPrivateKey(content.bytes.toString('latin1', 0, 1024 * 1024));
      const isPacked = !hasKey || /\.[cm]?js$/.test(place);
      if (hasKey)
        notes.push(`${place} holds a private key, and is ${isPacked ? 'packed, being code' : 'not packed'}.`);
      if (isPacked) files.push([place, content]);
    }
    files.push(...runtimeFiles(budget));
  }

  const directory = placeOf(folder);
  const odd = [directory, ...files.map(([place]) => place)].find((place) => !isInnerPath(place));
  if (odd !== undefined)
    throw SyncError.refused(
      `${JSON.stringify(odd)} cannot be a path in a bundle.`,
      'Give it a shorter name, with no colon, backslash or control character.',
    );
  return { files: [...new Map(files)].sort(([a], [b]) => (a < b ? -1 : 1)), directory, notes };
}
