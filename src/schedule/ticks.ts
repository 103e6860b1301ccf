// The pure rules for when a job is due. A tick is a time at which its schedule asks for a run.
import { z } from 'zod';
import type { RunResult } from '../engine/runtime/result.js';
import { backOff } from '../engine/runtime/retry.js';
import { cronTimes } from '../job/cron.js';
import type { Job } from '../job/job.js';
import type { Schedule } from '../job/schema.js';
import type { Json } from '../plugin/helpers/json.js';
import { formatDuration } from '../plugin/helpers/text.js';

export type JobWithSchedule = Job & { schedule: Schedule };

/** When a job's ticks are. */
export interface Timetable {
  /** The text that is shown to the user. Two timetables with the same text have the same ticks. */
  text: string;
  /** When to run a job that was never scheduled before. */
  first(now: number): number;
  /** The ticks after `time`. */
  after(time: number): Iterator<number, never>;
}

export function buildTimetable({ name, schedule }: Pick<JobWithSchedule, 'name' | 'schedule'>): Timetable {
  const { cron = '', timezone = 'UTC', every } = schedule;
  if (every === undefined) {
    const after = (time: number): Iterator<number, never> => cronTimes({ cron, timezone, seed: name }, time);
    return { text: `${cron} (${timezone})`, first: (now) => after(now).next().value, after };
  }
  return {
    text: `every ${formatDuration(every)}`,
    first: (now) => now,
    *after(time) {
      for (let tick = time - (time % every); ;) yield (tick += every);
    },
  };
}

/** What the state file records of a job's ticks. */
const ticksSchema = z.object({
  /** The timetable that `next` came from. */
  timetable: z.string(),
  next: z.number(),
  claimedAt: z.number(),
  /** Set from the claim until the run has succeeded, so that the run is retried even if its scheduler dies. */
  retryAt: z.number().nullable(),
  /** No other scheduler may claim the job before this time. It protects a run that has not taken the job's lock yet. */
  heldUntil: z.number(),
  failures: z.int(),
  error: z.string().nullable(),
});

export type Ticks = z.output<typeof ticksSchema>;

/** A clock that steps back by less must not repeat a tick. One that steps back by more must not stall the job. */
const CLOCK_TOLERANCE = 60_000;
/** How long a claim lasts unless its scheduler renews it. */
const CLAIM_DURATION = 6000;
/** Longer than the period that any time zone repeats when its clocks go back. */
const LONGEST_REPEAT = 2 * 3_600_000;

/** Parses the saved ticks, and corrects them if the timetable has changed or the clock has stepped back. */
export function currentTicks(saved: Json, timetable: Timetable, now: number): Ticks {
  const ticks = ticksSchema.safeParse(saved).data;
  const fresh = { timetable: timetable.text, claimedAt: now, heldUntil: 0 };
  if (!ticks) return { ...fresh, next: timetable.first(now), retryAt: null, failures: 0, error: null };
  if (now < ticks.claimedAt - CLOCK_TOLERANCE)
    return { ...ticks, ...fresh, next: timetable.first(now), retryAt: ticks.retryAt && now };
  if (ticks.timetable === timetable.text) return ticks;
  return { ...ticks, timetable: timetable.text, next: ticks.next <= now ? now : timetable.first(now) };
}

export function dueAt({ next, retryAt, heldUntil }: Ticks): number {
  return Math.max(heldUntil, Math.min(next, retryAt ?? Infinity));
}

/** Extends the claim. While half of it is left the ticks stay the same, which saves a write. */
export function renew(ticks: Ticks, now: number): Ticks {
  return ticks.heldUntil - now > CLAIM_DURATION / 2 ? ticks : { ...ticks, heldUntil: now + CLAIM_DURATION };
}

/** Claims every tick up to `now` for one run. */
export function claim(ticks: Ticks, timetable: Timetable, now: number): Ticks {
  let { next } = ticks;
  if (next <= now) {
    // Count from the missed tick. Counting from a time within a repeated hour would make cron fire in that hour again.
    const times = timetable.after(now - next < LONGEST_REPEAT ? next : now);
    while (next <= now) next = times.next().value;
  }
  return { ...ticks, next, claimedAt: now, retryAt: now, heldUntil: now + CLAIM_DURATION };
}

/** Releases the claim after a run, and decides whether and when to retry. */
export function recordResult(
  held: Ticks,
  { status, cancelled, error, errorKind }: Pick<RunResult, 'status' | 'cancelled' | 'error' | 'errorKind'>,
  { retry }: Schedule,
  now: number,
): Ticks {
  const ticks = { ...held, heldUntil: 0 };
  if (status === 'succeeded') return { ...ticks, retryAt: null, failures: 0, error: null };
  if (cancelled) return { ...ticks, retryAt: null };
  // Neither is the job's fault, so the run is due again at once.
  if (status === 'interrupted' || errorKind === 'busy') return { ...ticks, retryAt: now };
  const failures = ticks.failures + 1;
  const retryAt = failures < (retry.attempts ?? Infinity) ? now + backOff(retry, failures) : null;
  return { ...ticks, retryAt, failures, error: error?.slice(0, 4000) ?? null };
}
