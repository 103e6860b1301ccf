import { isDeepStrictEqual } from 'node:util';
import type { RunResult } from '../engine/runtime/result.js';
import { runHistory } from '../engine/commands/history.js';
import type { StateStore } from '../plugin/state/store.js';
import { pauseOf } from '../state/store/controls.js';
import type { Posting } from './status.js';
import { claim, currentTicks, dueAt, renew, settle, type Ticks } from './ticks.js';
import { type ScheduledJob, type Timetable, timetableOf } from './timetable.js';

const NOTE = 'ticks';

/** One job's ticks in its state file, which other schedulers may share. */
export class Appointment {
  private readonly timetable: Timetable;

  constructor(
    readonly job: ScheduledJob,
    readonly store: StateStore,
  ) {
    this.timetable = timetableOf(job);
  }

  /**
   * Saves what it has worked out, so that a tick which passes while no scheduler runs counts as missed. With
   * `isRunning`, it also keeps the claim alive.
   */
  async dueAt(now: number, isRunning: boolean): Promise<number> {
    const keep = (current: Ticks): Ticks => (isRunning ? renew(current, now) : current);
    const saved = await this.store.jobValue(this.job.name, NOTE);
    const ticks = keep(currentTicks(saved, this.timetable, now));
    if (!isDeepStrictEqual(saved, ticks)) await this.update(now, keep);
    return dueAt(ticks);
  }

  /** Resolves true for the one scheduler that is to run the job now. A tick waits while it is paused or running. */
  async claim(now: number): Promise<boolean> {
    const { job, store } = this;
    if ((await pauseOf(store, job.name, now)) || (await store.holder(job.name))) return false;
    let isOurs = false;
    await this.update(now, (ticks) => {
      isOurs = dueAt(ticks) <= now;
      return isOurs ? claim(ticks, this.timetable, now) : ticks;
    });
    return isOurs;
  }

  settle(result: RunResult, now: number): Promise<void> {
    return this.update(now, (ticks) => settle(ticks, result, this.job.schedule, now));
  }

  async posting(now: number): Promise<Posting> {
    const { job, store, timetable } = this;
    const ticks = currentTicks(await store.jobValue(job.name, NOTE), timetable, now);
    const [last] = await runHistory(store, job.name, 1);
    const succeededByHand = last?.status === 'succeeded' && Date.parse(last.startedAt) > ticks.claimedAt;
    const times = timetable.after(now);
    const [first, second] = [times.next().value, times.next().value];
    return {
      job: job.name,
      file: job.file,
      schedule: timetable.text,
      nextRun: ticks.failures > 0 ? dueAt(ticks) : ticks.next,
      interval: second - first,
      failures: succeededByHand ? 0 : ticks.failures,
      error: succeededByHand ? null : ticks.error,
      store,
      redact: job.redact,
    };
  }

  private update(now: number, change: (ticks: Ticks) => Ticks): Promise<void> {
    return this.store.updateJobValue(this.job.name, NOTE, (saved) =>
      change(currentTicks(saved, this.timetable, now)),
    );
  }
}
