// The tick rules: when a job is due. They are applied inside one transaction, so only one scheduler gets a tick.
import { z } from 'zod';
import type { RunResult } from '../engine/runtime/result.js';
import { backOff } from '../engine/runtime/retry.js';
import type { Schedule } from '../job/schema.js';
import type { Json } from '../plugin/helpers/json.js';
import type { Timetable } from './timetable.js';

const ticksSchema = z.object({
  /** The timetable that `next` came from. */
  timetable: z.string(),
  next: z.number(),
  claimedAt: z.number(),
  /** Set while a run is owed: from its claim until it has succeeded, so that it outlives its scheduler. */
  retryAt: z.number().nullable(),
  /** Until then the run is its claimant's, which keeps renewing this. It covers the time before the job's lock is taken. */
  heldUntil: z.number(),
  failures: z.int(),
  error: z.string().nullable(),
});

export type Ticks = z.output<typeof ticksSchema>;

/** A clock that steps back by less must not repeat a tick. One that steps back by more must not stall the job. */
const CLOCK_TOLERANCE = 60_000;
const HOLD = 6000;
/** Longer than any hour that a time zone repeats. */
const REPLAYED = 2 * 3_600_000;

/** The saved ticks, brought into line with the job's timetable and the clock. */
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

/** Returns the same ticks while the hold is long enough, which spares a write. */
export function renew(ticks: Ticks, now: number): Ticks {
  return ticks.heldUntil - now > HOLD / 2 ? ticks : { ...ticks, heldUntil: now + HOLD };
}

/** Takes every tick up to `now` for one run. */
export function claim(ticks: Ticks, timetable: Timetable, now: number): Ticks {
  let { next } = ticks;
  if (next <= now) {
    // Counted on from the missed tick, since cron asked from within a repeated hour would fire in it again.
    const times = timetable.after(now - next < REPLAYED ? next : now);
    while (next <= now) next = times.next().value;
  }
  return { ...ticks, next, claimedAt: now, retryAt: now, heldUntil: now + HOLD };
}

export function settle(
  held: Ticks,
  { status, cancelled, error, errorKind }: Pick<RunResult, 'status' | 'cancelled' | 'error' | 'errorKind'>,
  { retry }: Schedule,
  now: number,
): Ticks {
  const ticks = { ...held, heldUntil: 0 };
  if (status === 'succeeded') return { ...ticks, retryAt: null, failures: 0, error: null };
  if (cancelled) return { ...ticks, retryAt: null };
  // Neither is the job's fault, so the run is still owed.
  if (status === 'interrupted' || errorKind === 'busy') return { ...ticks, retryAt: now };
  const failures = ticks.failures + 1;
  const retryAt = failures < (retry.attempts ?? Infinity) ? now + backOff(retry, failures) : null;
  return { ...ticks, retryAt, failures, error: error?.slice(0, 4000) ?? null };
}
