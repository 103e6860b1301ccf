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

/** Starts the two servers that all test files share, and offers MySQL and PostgreSQL. */
export default async function setup(project: TestProject) {
  const { mongodbUrl, clickhouseUrl, stop } = await startServices();
  project.provide('mongodbUrl', mongodbUrl);
  project.provide('clickhouseUrl', clickhouseUrl);
  const sql = await offerSqlServers();
  project.provide('sqlOffersUrl', sql.url);
  return async () => void (await Promise.all([stop(), sql.stop()]));
}
