import { pluralize } from '../plugin/helpers/text.js';
import type { Health, JobReport, Verdict } from './api.js';

export interface HealthInputs extends Omit<JobReport, keyof Verdict> {
  /** The error of the last scheduled run. */
  error: string | null;
  /** Why the job's state could not be read. */
  stateError: string | null;
  fileProblem: string | null;
  /** Warnings about damaged revisions, for which an earlier one was used. */
  damage: string[];
}

/** `running` ranks with `healthy`, or every run would shuffle the list. */
const RANKS: Record<Health, number> = {
  unreadable: 0,
  failing: 1,
  late: 2,
  warning: 3,
  paused: 4,
  new: 5,
  running: 6,
  healthy: 6,
};

export const HEALTHS = Object.keys(RANKS) as Health[];

/** Milliseconds that a run may be behind before its job counts as late. */
const GRACE = 60_000;

export const DIED = 'The process died during the run.';

export function worstFirst(a: JobReport, b: JobReport): number {
  return RANKS[a.health] - RANKS[b.health] || (a.job < b.job ? -1 : 1);
}

function explainFailure({ failures, error, runs: [last] }: HealthInputs): string | undefined {
  if (failures > 0) return error ?? 'The last run failed.';
  if (last?.status === 'died') return DIED;
  return last?.status === 'failed' ? (last.error ?? undefined) : undefined;
}

/** Old data alone is not late, because a cron schedule may have no tick all night. A run must also be slow, overdue or cut short. */
function explainLateness(job: HealthInputs, now: number): string | undefined {
  const { streams, intervalSeconds, running, nextRun, runs } = job;
  const isOlder = (time: string | null, age: number): boolean =>
    time !== null && now - Date.parse(time) > age;

  const allowed = 2 * intervalSeconds * 1000 + GRACE;
  if (!streams.some((each) => !each.retired && isOlder(each.syncedThrough, allowed))) return undefined;
  if (running)
    return isOlder(running.since, GRACE) ? 'The run in progress has not caught up yet.' : undefined;
  if (isOlder(nextRun, GRACE)) return 'A run is overdue, and waits for its turn.';
  return runs[0]?.status === 'succeeded' ? undefined : 'The last run did not finish.';
}

function listNotices({ fileProblem, streams, damage }: HealthInputs): string[] {
  const rejects = streams.reduce((sum, each) => sum + each.rejects.unresolved, 0);
  return [
    fileProblem !== null && `The job file is broken, so its earlier version runs. ${fileProblem}`,
    rejects > 0 && `${pluralize(rejects, 'document')} rejected, and not in the destination.`,
    ...damage,
  ].filter((notice) => notice !== false);
}

/** A pause hides failure and lateness, since somebody is already at work on the job. */
export function judgeHealth(job: HealthInputs, now: number): Verdict {
  const notices = listNotices(job);
  const verdict = (health: Health, reason: string | null = null): Verdict => ({ health, reason, notices });

  if (job.stateError !== null) return verdict('unreadable', job.stateError);
  if (job.paused) return verdict('paused', job.paused.reason);
  const failed = explainFailure(job);
  if (failed !== undefined) return verdict('failing', failed);
  const late = explainLateness(job, now);
  if (late !== undefined) return verdict('late', late);
  if (notices.length > 0) return verdict('warning');
  if (job.running) return verdict('running');
  return verdict(job.syncedThrough === null ? 'new' : 'healthy');
}
