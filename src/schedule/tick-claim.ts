import { isDeepStrictEqual } from 'node:util';
import { runHistory } from '../engine/commands/history.js';
import type { RunResult } from '../engine/runtime/result.js';
import type { StateStore } from '../plugin/state/store.js';
import { loadPause, loadTicks, updateTicks } from '../state/store/job-values.js';
import type { ScheduledJob } from './status.js';
import {
  buildTimetable,
  claim,
  currentTicks,
  dueAt,
  type JobWithSchedule,
  recordResult,
  renew,
  type Ticks,
  type Timetable,
} from './ticks.js';

/** Claims one job's ticks in its state file. Each change is one transaction, so only one scheduler gets a tick. */
export class TickClaim {
  private readonly timetable: Timetable;

  constructor(
    readonly job: JobWithSchedule,
    readonly store: StateStore,
  ) {
    this.timetable = buildTimetable(job);
  }

  /**
   * Returns when the job is due. It saves the next tick, so that a tick counts as missed if it passes while no
   * scheduler runs. With `isRunning`, it also renews the claim.
   */
  async dueAt(now: number, isRunning: boolean): Promise<number> {
    const keep = (current: Ticks): Ticks => (isRunning ? renew(current, now) : current);
    const saved = await loadTicks(this.store, this.job.name);
    const ticks = keep(currentTicks(saved, this.timetable, now));
    if (!isDeepStrictEqual(saved, ticks)) await this.update(now, keep);
    return dueAt(ticks);
  }

  /** Resolves true for the one scheduler that is to run the job now. A tick waits while the job is paused or running. */
  async claim(now: number): Promise<boolean> {
    const { job, store } = this;
    if ((await loadPause(store, job.name, now)) || (await store.holder(job.name))) return false;
    let isOurs = false;
    await this.update(now, (ticks) => {
      isOurs = dueAt(ticks) <= now;
      return isOurs ? claim(ticks, this.timetable, now) : ticks;
    });
    return isOurs;
  }

  recordResult(result: RunResult, now: number): Promise<void> {
    return this.update(now, (ticks) => recordResult(ticks, result, this.job.schedule, now));
  }

  async describe(now: number): Promise<ScheduledJob> {
    const { job, store, timetable } = this;
    const ticks = currentTicks(await loadTicks(store, job.name), timetable, now);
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
    return updateTicks(this.store, this.job.name, (saved) =>
      change(currentTicks(saved, this.timetable, now)),
    );
  }
}
