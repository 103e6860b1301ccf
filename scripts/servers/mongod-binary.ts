import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { CACHE } from '../paths.js';
import { execute, firstSource, recentEnough } from './sources.js';

const OLDEST = '4.4';
const CONDA_VERSION = '8.0';
const DOWNLOAD_VERSION = '8.0.23';

/** The mongod to run. A `version`, such as `5.0`, always comes from conda-forge. */
export function findMongod(version?: string) {
  const conda = Object.fromEntries(
    ['micromamba', 'mamba', 'conda'].map((tool) => [
      `conda-forge through ${tool}`,
      () => fromConda(tool, version ?? CONDA_VERSION),
    ]),
  );
  if (version) return firstSource(`MongoDB ${version}`, conda, 'Install micromamba, mamba or conda.');
  return firstSource(
    'MongoDB',
    { 'mongod on PATH': () => recentEnough('mongod', OLDEST), ...conda, "MongoDB's download": download },
    `Install MongoDB ${OLDEST} or later, or micromamba, or set TEST_MONGODB_URL to a server for tests.`,
  );
}

async function fromConda(tool: string, version: string) {
  const link = join(CACHE, `mongodb-${version}`);
  const mongod = join(link, 'bin', 'mongod');
  if (existsSync(mongod)) return mongod;

  await execute(tool, ['--version']);
  console.error(`Installing MongoDB ${version} from conda-forge into .cache/ ...`);
  // The link comes last, so an install that is cut short or races with another is never used.
  const prefix = `${link}-${randomUUID()}`;
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  try {
    await execute(tool, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, `mongodb=${version}`]);
    await symlink(basename(prefix), link);
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    if (!existsSync(mongod)) throw error;
  }
  return mongod;
}

async function download() {
  const { MongoBinary } = await import('mongodb-memory-server-core');
  const downloadDir = join(CACHE, 'mongodb-download');
  return recentEnough(await MongoBinary.getPath({ version: DOWNLOAD_VERSION, downloadDir }), OLDEST);
}
