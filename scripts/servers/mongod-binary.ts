import { join } from 'node:path';
import { CACHE } from '../paths.js';
import { condaSources } from './conda.js';
import { firstSource, recentEnough } from './sources.js';

const OLDEST = '4.4';
const CONDA_VERSION = '8.0';
const DOWNLOAD_VERSION = '8.0.23';

/** The mongod to run. A `version`, such as `5.0`, always comes from conda-forge. */
export function findMongod(version?: string) {
  const conda = condaSources({ name: 'mongodb', version: version ?? CONDA_VERSION, program: 'mongod' });
  if (version) return firstSource(`MongoDB ${version}`, conda, 'Install micromamba, mamba or conda.');
  return firstSource(
    'MongoDB',
    { 'mongod on PATH': () => recentEnough('mongod', OLDEST), ...conda, "MongoDB's download": download },
    `Install MongoDB ${OLDEST} or later, or micromamba, or set TEST_MONGODB_URL to a server for tests.`,
  );
}

async function download() {
  const { MongoBinary } = await import('mongodb-memory-server-core');
  const downloadDir = join(CACHE, 'mongodb-download');
  return recentEnough(await MongoBinary.getPath({ version: DOWNLOAD_VERSION, downloadDir }), OLDEST);
}
