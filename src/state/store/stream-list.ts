// Which streams a job had at its last run. Revisions alone would remember a dropped one, and miss one that never began.
import { isDeepStrictEqual } from 'node:util';
import type { StateStore } from '../../plugin/state/store.js';

export async function listedStreams(store: StateStore, job: string): Promise<string[] | undefined> {
  const names = await store.jobValue(job, 'streams');
  return Array.isArray(names) ? names.filter((name) => typeof name === 'string') : undefined;
}

export async function listStreams(store: StateStore, job: string, names: string[]): Promise<void> {
  if (!isDeepStrictEqual(await listedStreams(store, job), names))
    await store.updateJobValue(job, 'streams', () => names);
}
