import type { Command } from 'commander';
import { requireLocalPath } from '../../plugin/helpers/local-path.js';

const PATH_VALUE = /<(file|folder|path)>/;

/** Refuses a URL in any flag whose help calls its value a file, a folder or a path. */
export function checkPathFlags(command: Command): void {
  const values = command.opts<Partial<Record<string, string | string[]>>>();
  for (const option of command.options.filter(({ flags }) => PATH_VALUE.test(flags))) {
    for (const path of [values[option.attributeName()] ?? []].flat())
      requireLocalPath(path, `--${option.name()}`);
  }
}
