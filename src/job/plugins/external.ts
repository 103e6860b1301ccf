// Loads the plugins that do not come with Tidemark: local files and npm packages.
import { existsSync, statSync } from 'node:fs';
import { createRequire, register } from 'node:module';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isObject } from '../../plugin/helpers/json.js';

const PACKAGE = /^((?:@[\w.-]+\/)?\w[\w.-]*)(\/[\w./-]+)?$/;

let isRegistered = false;

export function isPath(use: string): boolean {
  return /^\.\.?[/\\]/.test(use) || isAbsolute(use);
}

/** The package that `use` is a part of. */
export function packageOf(use: string): string | undefined {
  return isPath(use) ? undefined : PACKAGE.exec(use)?.[1];
}

/** Where a package is installed, as seen from `directory`. */
export function packageFolder(name: string, directory: string): string | undefined {
  const folder = join(directory, 'node_modules', name);
  if (existsSync(join(folder, 'package.json'))) return folder;
  return dirname(directory) === directory ? undefined : packageFolder(name, dirname(directory));
}

function importSpecifier(use: string, directory: string): string | undefined {
  if (!isPath(use)) {
    const name = packageOf(use);
    if (name === undefined || !packageFolder(name, directory)) return undefined;
    const from = pathToFileURL(join(directory, 'job')).href;
    return `tidemark-package:?${new URLSearchParams({ name: use, from }).toString()}`;
  }
  const path = resolve(directory, use);
  const stat = statSync(path, { throwIfNoEntry: false });
  // The modification time is in the URL, so that a long-running process loads an edited file again.
  return stat?.isFile() ? `${pathToFileURL(path).href}?${stat.mtimeMs}` : undefined;
}

/**
 * Imports a file or a package, and gives the exports that may be plugins. Gives undefined if there is no such module.
 */
export async function importExternal(
  use: string,
  directory: string,
): Promise<Record<string, unknown>[] | undefined> {
  const specifier = importSpecifier(use, directory);
  if (specifier === undefined) return undefined;
  if (!isRegistered)
    register('./resolve-hook.js', pathToFileURL(createRequire(import.meta.url).resolve('tidemark/plugin')));
  isRegistered = true;
  const module = (await import(specifier)) as Record<string, unknown>;
  // The exports of a CommonJS module are within its default.
  const inner = isObject(module.default) ? Object.values(module.default) : [];
  return [...Object.values(module), ...inner].filter(isObject);
}
