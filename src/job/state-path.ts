import { realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type { JobHeader } from './load.js';

/** The state file's absolute path. It depends on the working directory only when there is no job file. */
export function statePath(flag: string | undefined, job?: JobHeader): string {
  const chosen = [flag, process.env.TIDEMARK_STATE].find(Boolean);
  if (chosen) return resolve(chosen);
  const folder = job ? dirname(realpathSync(job.file)) : process.cwd();
  if (job?.state.path) return resolve(folder, job.state.path);
  return resolve(basename(folder) === 'jobs' ? dirname(folder) : folder, 'state', 'sync.db');
}
