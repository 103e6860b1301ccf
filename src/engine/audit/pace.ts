// The rules for how much of a pass one run compares. These are pure functions, and all times are in milliseconds.
//
// Two saved times do the accounting. `pacedUntil` moves on by the time that the compared documents stand for, and the
// audit is behind while it lies in the past. `paidUntil` moves on by the time whose budget the work has used, and the
// audit may work only while it lies in the past. A step that takes longer than expected is paid for by later runs.
import type { Audit } from '../../job/schema.js';
import { formatDuration } from '../../plugin/helpers/text.js';
import type { AuditProgress } from '../../state/schema.js';

type Pace = Pick<AuditProgress, 'documents' | 'pacedUntil' | 'paidUntil' | 'timePerDocument'>;

/** A pass aims to end within this share of `every`, so that a late run does not make it overdue. */
const MARGIN = 0.9;
/** A smaller step would be mostly round trips, so the work waits until this many documents are due. */
export const MIN_STEP = 1000;
/** The position is saved after each step, and a step is compared in memory. */
export const MAX_STEP = 50_000;
/** No step starts with less time than this. */
const MIN_STEP_TIME = 100;
/** This much unused budget is kept for a later run, so that very frequent runs can save up for a step. */
const MAX_SAVED_TIME = 500;

/** Saving when a check is due again would take about as long as a check of this length. */
const FREE_CHECK_TIME = 25;

/** One run's view of the time. `settings.budget` is this stream's part of the job's budget. */
export interface Clock {
  now: number;
  previousRun: number;
  settings: Audit;
}

/** Limits what a run inherits: at most one pass that is due, and the budget of the time since the run before. */
export function startOfRun(
  { pacedUntil, paidUntil }: Pace,
  { now, previousRun, settings }: Clock,
): Partial<Pace> {
  const { every, budget } = settings;
  // The upper limits keep a clock that was set back from stopping the audit.
  return {
    pacedUntil: Math.min(now, Math.max(pacedUntil, now - every)),
    paidUntil: Math.min(now + every, Math.max(paidUntil, previousRun - MAX_SAVED_TIME / budget)),
  };
}

/** How many documents should be compared now. It is 0 until they are worth a step. */
export function documentsDue({ documents, pacedUntil }: Pace, { now, settings }: Clock): number {
  const all = Math.max(1, documents);
  const due = Math.floor((all * (now - pacedUntil)) / (settings.every * MARGIN));
  return due >= Math.min(MIN_STEP, all) ? due : 0;
}

/** How many documents the budget has time for. Undefined until a step has shown what they cost. */
export function documentsAffordable(
  { paidUntil, timePerDocument }: Pace,
  { now, settings }: Clock,
): number | undefined {
  if (timePerDocument === undefined) return undefined;
  const time = (now - paidUntil) * settings.budget;
  return time < MIN_STEP_TIME ? 0 : Math.ceil(time / timePerDocument);
}

/** `size` is how many documents the step was asked to compare. */
export function afterStep(
  pace: Pace,
  { settings }: Clock,
  step: { size: number; documents: number; time: number },
): Partial<Pace> {
  const { size, documents, time } = step;
  const paidUntil = pace.paidUntil + time / settings.budget;
  if (documents === 0) return { paidUntil };
  // The last step of a pass may find only a few documents. Its round trips must not count as their cost.
  const measured = time / Math.max(documents, Math.min(size, MIN_STEP));
  return {
    pacedUntil: pace.pacedUntil + (documents / Math.max(1, pace.documents)) * settings.every * MARGIN,
    paidUntil,
    timePerDocument: (measured + (pace.timePerDocument ?? measured)) / 2,
  };
}

/** The budget that would meet `every`, and the `every` that the budget meets. Undefined if the settings agree. */
export function shortfall(
  { documents, timePerDocument = 0 }: Pace,
  { every, budget }: Audit,
): Audit | undefined {
  const time = (documents * timePerDocument) / MARGIN;
  return time > every * budget ? { every: time / budget, budget: time / every } : undefined;
}

/** A duration as a job would give it, rounded up to a whole number of a large unit. */
export function roundedDuration(time: number): string {
  const unit = [3_600_000, 60_000].find((size) => time >= 5 * size) ?? 1000;
  return formatDuration(Math.ceil(time / unit) * unit);
}

/**
 * When a sign may be checked again, if checking it has just taken that long. Waiting until then keeps it within the
 * budget. Undefined if it was so quick that it need not wait.
 */
export function nextCheck(now: number, time: number, { every, budget }: Audit): number | undefined {
  return time > FREE_CHECK_TIME ? now + Math.min(every, time / budget) : undefined;
}

/** Whether that time has come. One that is too far ahead was saved before the clock was set back. */
export function isCheckDue(now: number, checkAfter: number | undefined, { every }: Audit): boolean {
  return checkAfter === undefined || checkAfter <= now || checkAfter > now + every;
}
