import type { TestProject } from 'vitest/node';
import { startServices } from '../../scripts/servers/services.js';

declare module 'vitest' {
  interface ProvidedContext {
    mongodbUrl: string;
    clickhouseUrl: string;
  }
}

/** Starts the two servers that all test files share. */
export default async function setup(project: TestProject) {
  const { mongodbUrl, clickhouseUrl, stop } = await startServices();
  project.provide('mongodbUrl', mongodbUrl);
  project.provide('clickhouseUrl', clickhouseUrl);
  return stop;
}
