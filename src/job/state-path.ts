import { realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { requireLocalPath } from '../plugin/helpers/local-path.js';
import { isUrl } from './file/location.js';
import type { JobHeader } from './load.js';

/** Gives the state file of a job in `folder`. `path` is the job's `state.path`. */
export function statePathFrom(folder: string, path?: string): string {
  if (path) return resolve(folder, path);
  return resolve(basename(folder) === 'jobs' ? dirname(folder) : folder, 'state', 'sync.db');
}

/** The state file that the caller or TIDEMARK_STATE names for every job, if either does. Refuses a URL. */
export function chosenStatePath(flag: string | undefined): string | undefined {
  const chosen = [flag, process.env.TIDEMARK_STATE].find(Boolean);
  if (!chosen) return undefined;
  requireLocalPath(chosen, flag ? 'The state file' : 'TIDEMARK_STATE');
  return resolve(chosen);
}

/** The state file's absolute path. It depends on the working directory only when no job file is on disk. */
export function statePath(flag: string | undefined, job?: JobHeader): string {
  const chosen = chosenStatePath(flag);
  if (chosen) return chosen;
  const folder = job && !isUrl(job.file) ? dirname(realpathSync(job.file)) : process.cwd();
  return statePathFrom(folder, job?.state.path);
}
