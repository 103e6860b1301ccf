import { pluralize } from '../plugin/helpers/text.js';
import type { Health, JobReport, Verdict } from './api.js';

export interface Facts extends Omit<JobReport, keyof Verdict> {
  /** The error of the last scheduled run. */
  error: string | null;
  /** Why the job's state could not be read. */
  stateError: string | null;
  fileProblem: string | null;
  /** Damage in the state that a fallback has covered. */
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

const GRACE = 60_000;

export const DIED = 'The process died during the run.';

export function worstFirst(a: JobReport, b: JobReport): number {
  return RANKS[a.health] - RANKS[b.health] || (a.job < b.job ? -1 : 1);
}

function failure({ failures, error, runs: [last] }: Facts): string | undefined {
  if (failures > 0) return error ?? 'The last run failed.';
  if (last?.status === 'died') return DIED;
  return last?.status === 'failed' ? (last.error ?? undefined) : undefined;
}

/** Old data alone is not late: a cron may rest all night. A run must also be slow, overdue or cut short. */
function lateness(facts: Facts, now: number): string | undefined {
  const { streams, intervalSeconds, running, nextRun, runs } = facts;
  const isOlder = (time: string | null, age: number): boolean =>
    time !== null && now - Date.parse(time) > age;

  const allowed = 2 * intervalSeconds * 1000 + GRACE;
  if (!streams.some((each) => !each.retired && isOlder(each.syncedThrough, allowed))) return undefined;
  if (running)
    return isOlder(running.since, GRACE) ? 'The run in progress has not caught up yet.' : undefined;
  if (isOlder(nextRun, GRACE)) return 'A run is overdue, and waits for its turn.';
  return runs[0]?.status === 'succeeded' ? undefined : 'The last run did not finish.';
}

function noticesOf({ fileProblem, streams, damage }: Facts): string[] {
  const rejects = streams.reduce((sum, each) => sum + each.rejects.unresolved, 0);
  return [
    fileProblem !== null && `The job file is broken, so its earlier version runs. ${fileProblem}`,
    rejects > 0 && `${pluralize(rejects, 'document')} rejected, and not in the destination.`,
    ...damage,
  ].filter((notice) => notice !== false);
}

/** A pause hides failure and lateness, since somebody is already at work on the job. */
export function healthOf(facts: Facts, now: number): Verdict {
  const notices = noticesOf(facts);
  const verdict = (health: Health, reason: string | null = null): Verdict => ({ health, reason, notices });

  if (facts.stateError !== null) return verdict('unreadable', facts.stateError);
  if (facts.paused) return verdict('paused', facts.paused.reason);
  const failed = failure(facts);
  if (failed !== undefined) return verdict('failing', failed);
  const late = lateness(facts, now);
  if (late !== undefined) return verdict('late', late);
  if (notices.length > 0) return verdict('warning');
  if (facts.running) return verdict('running');
  return verdict(facts.syncedThrough === null ? 'new' : 'healthy');
}
