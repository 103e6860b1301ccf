// A job's runs, errors and rejects, as the API gives them.
import { publicParts, publicRejectKey } from '../engine/runtime/reject-format.js';
import { runHistory, statusText } from '../engine/commands/history.js';
import { labelOf } from '../plugin/state/label.js';
import type { StateStore } from '../plugin/state/store.js';
import { savedDisclosure } from '../state/store/disclosure.js';
import type { ErrorReport, RejectReport, RunReport } from './api.js';
import { DIED } from './health.js';

const RUNS_SEARCHED = 1000;
const MOST_ERRORS = 10;
const MOST_REJECTS = 50;

export async function recentRuns(store: StateStore, job: string, limit: number): Promise<RunReport[]> {
  return (await runHistory(store, job, limit)).map((entry) => ({
    run: entry.run,
    status: statusText(entry),
    startedAt: entry.startedAt,
    seconds: entry.seconds ?? null,
    read: entry.read ?? null,
    written: entry.written ?? null,
    rejected: entry.rejected ?? null,
    error: entry.status === 'died' ? DIED : (entry.error ?? null),
    warnings: entry.warnings ?? [],
  }));
}

export async function recentErrors(store: StateStore, job: string): Promise<ErrorReport[]> {
  const errors = new Map<string, ErrorReport>();
  for (const { error, startedAt } of await recentRuns(store, job, RUNS_SEARCHED)) {
    if (error === null) continue;
    const { runs = 0, last = startedAt } = errors.get(error) ?? {};
    errors.set(error, { error, runs: runs + 1, first: startedAt, last });
  }
  return [...errors.values()].slice(0, MOST_ERRORS);
}

/** The documents and the full reasons are left to `sync rejects list`, which needs access to the state file. */
export async function recentRejects(store: StateStore, job: string): Promise<RejectReport[]> {
  const byStream = await Promise.all(
    (await store.streams(job)).map(async (key) => {
      const disclosure = await savedDisclosure(store, key);
      const rejects = await store.recentRejects(key, MOST_REJECTS);
      return rejects.map((reject) => ({ stream: labelOf(key), reject, disclosure }));
    }),
  );
  return byStream
    .flat()
    .sort((a, b) => b.reject.time - a.reject.time)
    .slice(0, MOST_REJECTS)
    .map(({ stream, reject, disclosure }) => {
      const { field, summary } = publicParts(reject);
      return {
        stream,
        key: publicRejectKey(reject, disclosure),
        field,
        reason: summary,
        blocking: reject.status === 'new',
        time: new Date(reject.time).toISOString(),
      };
    });
}
