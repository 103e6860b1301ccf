import { statfs } from 'node:fs/promises';
import type { TestProject } from 'vitest/node';
import { startServices } from '../../scripts/servers/services.js';
import { offerSqlServers } from './sql-servers.js';

declare module 'vitest' {
  interface ProvidedContext {
    mongodbUrl: string;
    clickhouseUrl: string;
    sqlOffersUrl: string;
  }
}

const IN_MEMORY = '/dev/shm';

/** Tests kill processes and never the machine, so their servers gain nothing from a disk. */
async function keepDataInMemory() {
  const { bavail, bsize } = await statfs(IN_MEMORY).catch(() => ({ bavail: 0, bsize: 0 }));
  if (bavail * bsize > 6 * 2 ** 30) process.env.TEST_DATA_FOLDER ??= IN_MEMORY;
}

/** Starts the two servers that all test files share, and offers MySQL and PostgreSQL. */
export default async function setup(project: TestProject) {
  await keepDataInMemory();
  const { mongodbUrl, clickhouseUrl, stop } = await startServices();
  project.provide('mongodbUrl', mongodbUrl);
  project.provide('clickhouseUrl', clickhouseUrl);
  const sql = await offerSqlServers();
  project.provide('sqlOffersUrl', sql.url);
  return async () => void (await Promise.all([stop(), sql.stop()]));
}
