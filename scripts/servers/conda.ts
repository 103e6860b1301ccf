import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { CACHE } from '../paths.js';
import { execute } from './sources.js';

export interface CondaPackage {
  name: string;
  version: string;
  /** The program in its `bin/`. */
  program: string;
}

/** Sources for `firstSource`, one for each tool that can install the package. Each gives the program's path. */
export function condaSources(wanted: CondaPackage) {
  return Object.fromEntries(
    ['micromamba', 'mamba', 'conda'].map((tool) => [
      `conda-forge through ${tool}`,
      () => fromConda(tool, wanted),
    ]),
  );
}

async function fromConda(tool: string, { name, version, program }: CondaPackage) {
  const link = join(CACHE, `${name}-${version}`);
  const path = join(link, 'bin', program);
  if (existsSync(path)) return path;

  await execute(tool, ['--version']);
  console.error(`Installing ${name} ${version} from conda-forge into .cache/ ...`);
  // The link comes last, so an install that is cut short or races with another is never used.
  const prefix = `${link}-${randomUUID()}`;
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  try {
    await execute(tool, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, `${name}=${version}`]);
    await symlink(basename(prefix), link);
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}
