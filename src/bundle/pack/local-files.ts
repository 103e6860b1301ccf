// The job's own files, and all that they load.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { packageFolder, packageOf } from '../../job/plugins/external.js';
import { readPackage } from '../../job/plugins/package-json.js';
import { holdsPrivateKey, mayHoldSecret } from '../../job/secrets/literals.js';
import { SyncError } from '../../plugin/errors.js';
import { type Content, type LimitedReader, listFiles } from './files.js';
import { findImports } from './imports.js';

/** The keys of a package.json that decide how its modules load. The others are not packed. */
const SCOPE_KEYS = ['name', 'type', 'main', 'exports', 'imports'];

/** A package, and the folder whose files import it. */
export interface ImportedPackage {
  name: string;
  by: string;
  /** Where it is installed. */
  folder: string;
}

const isModule = (path: string, text: string): boolean =>
  /\.[cm]?js$/.test(path) || /^#!.*\bnode\b/.test(text);
const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

function findPackageScope(folder: string): string | undefined {
  if (existsSync(join(folder, 'package.json'))) return folder;
  return dirname(folder) === folder ? undefined : findPackageScope(dirname(folder));
}

/** Resolves as `require` does, which covers all that `import` accepts. An exact file name is kept, even if it is a link. */
function resolveModule(specifier: string, importer: string): string | undefined {
  const exact = resolve(dirname(importer), specifier.replace(/\?.*/, ''));
  if (isFile(exact)) return exact;
  try {
    return createRequire(importer).resolve(specifier);
  } catch {
    return undefined;
  }
}

/**
 * A bundle holds no links. So each file has a `place`, the absolute path under which it is named, and that may
 * differ from its real path. Here Node resolves a module's imports from the real path, and in the bundle from the place.
 */
export class LocalFiles {
  readonly packages: ImportedPackage[] = [];
  readonly notes: string[] = [];
  private readonly found = new Map<string, Content & { real: string }>();
  private readonly scopes = new Map<string, Content>();

  constructor(private readonly reader: LimitedReader) {}

  /** The files by their places. */
  get files(): Map<string, Content> {
    // An empty package.json is needed only if it hides another one.
    const scopes = [...this.scopes].filter(([, { bytes }]) => this.scopes.size > 1 || String(bytes) !== '{}');
    return new Map([...scopes, ...this.found]);
  }

  /** Adds a file with all that it loads, or a folder with all its files. */
  add(place: string, path = place): void {
    const real = realpathSync(path);
    if (statSync(real).isDirectory()) {
      for (const name of listFiles(real)) this.add(join(place, name), join(real, name));
      return;
    }
    const known = this.found.get(place)?.real;
    if (known === real) return;
    if (known !== undefined || !isFile(real))
      throw SyncError.refused(
        known ? `Links give ${known} and ${real} one place in the bundle.` : `${real} is no plain file.`,
        'Name the files themselves.',
      );

    const content = this.reader.read(real);
    const text = content.bytes.toString('utf8', 0, 64 * 1024 * 1024);
    if (holdsPrivateKey(text) || /\.(p12|pfx|jks)$/i.test(real))
      throw SyncError.refused(
        `${real} holds a private key, which a bundle must not.`,
        'Put the key on the other machine yourself, and pass its path in a variable.',
      );
    this.found.set(place, { ...content, real });
    const line = text.split('\n').findIndex(mayHoldSecret);
    if (line >= 0) this.notes.push(`${real}:${line + 1} may hold a secret, and is packed as it is.`);
    if (isModule(real, text)) this.addImports(place, real, text);
  }

  /** Returns whether the package is installed. */
  addPackage(name: string, by: string, from = by): boolean {
    const folder = packageFolder(name, from);
    if (folder) this.packages.push({ name, by, folder: realpathSync(folder) });
    return folder !== undefined;
  }

  private addImports(place: string, real: string, text: string): void {
    const toPlace = (path: string): string => resolve(dirname(place), relative(dirname(real), path));
    const scope = findPackageScope(dirname(real));
    if (scope !== undefined) {
      const kept = Object.entries(readPackage(scope)).filter(([key]) => SCOPE_KEYS.includes(key));
      const bytes = Buffer.from(JSON.stringify(Object.fromEntries(kept)));
      this.scopes.set(toPlace(join(scope, 'package.json')), { bytes });
    }

    const { modules, assets, computed } = findImports(text);
    const leaveOut = (name: string, why: string): void =>
      void this.notes.push(`${real} names ${name}, which is not packed: ${why}.`);
    for (const specifier of modules.filter((each) => !isBuiltin(each) && packageOf(each) !== 'tidemark')) {
      const name = packageOf(specifier);
      if (name !== undefined) {
        if (!this.addPackage(name, dirname(place), dirname(real))) leaveOut(specifier, 'it is not installed');
      } else if (!/^[.#]/.test(specifier)) leaveOut(specifier, 'it is no relative path');
      else {
        const file = resolveModule(specifier, real);
        if (file !== undefined && isAbsolute(file)) this.add(toPlace(file), file);
        else leaveOut(specifier, 'there is no such file');
      }
    }
    for (const asset of assets) {
      const file = join(dirname(real), asset);
      if (/(^|\/)\.env\b/.test(asset)) leaveOut(asset, 'it may hold secrets');
      else if (isFile(file)) this.add(toPlace(file), file);
      else leaveOut(asset, 'it is no file; --include packs a folder');
    }
    for (const line of computed)
      this.notes.push(
        `${real}:${line} computes the name of a module, which is not packed. Add it with --include.`,
      );
  }
}
