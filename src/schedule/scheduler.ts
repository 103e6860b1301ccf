import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observer } from '../engine/runtime/context.js';
import { formatProblem } from '../engine/runtime/findings.js';
import type { RunResult } from '../engine/runtime/result.js';
import { loadStore } from '../job/plugins/registry.js';
import { SyncError } from '../plugin/errors.js';
import type { StateStore } from '../plugin/state/store.js';
import type { JobRegistry } from './job-registry.js';
import type { Launcher } from './runner-pool.js';
import type { FileProblem, ScheduledJob, SchedulerStatus } from './status.js';
import { TickClaim } from './tick-claim.js';
import type { JobWithSchedule } from './ticks.js';

/** The longest sleep. A poll costs little, and notices edited files, pauses and a clock that has stepped. */
const POLL_INTERVAL = 1000;
/** After this long without a poll, the scheduler counts as stuck. A poll may wait 30 seconds for a state file. */
const STALL_TIMEOUT = 60_000;

interface SchedulerOptions {
  registry: JobRegistry;
  launcher: Launcher;
  statePath(job: JobWithSchedule): string;
  maxJobs: number;
  log: Observer['log'];
  stop: AbortSignal;
  clock(): number;
}

/** Starts each job of the registry when it is due. An error in one job, or in its state file, does not affect the others. */
export class Scheduler implements SchedulerStatus {
  private readonly stores = new Map<string, StateStore>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly listeners: ((result: RunResult) => void)[] = [];
  /** The errors of each job's state file: those of the last poll, and those since then. */
  private stateErrors = { last: new Map<string, FileProblem>(), since: new Map<string, FileProblem>() };
  private dueTimes = new Map<TickClaim, number>();
  private wakeUp = new AbortController();
  private polledAt = performance.now();

  constructor(private readonly options: SchedulerOptions) {
    setMaxListeners(0, options.stop);
  }

  /** Returns after a stop, once every run has saved its checkpoints. */
  async run(): Promise<void> {
    const { stop } = this.options;
    stop.addEventListener('abort', () => {
      this.wakeUp.abort();
    });
    while (!stop.aborted) {
      const { signal } = (this.wakeUp = new AbortController());
      await sleep(await this.poll(), undefined, { signal }).catch(() => undefined);
    }
    await Promise.all(this.running.values());
  }

  /** Starts what is due, the longest overdue first. Returns the milliseconds until it should be called again. */
  async poll(): Promise<number> {
    const { registry, maxJobs, stop } = this.options;
    await registry.refresh();
    this.dueTimes = await this.readDueTimes(registry.jobs);
    let wait = POLL_INTERVAL;
    for (const [tickClaim, due] of [...this.dueTimes].sort(([, a], [, b]) => a - b)) {
      const { job } = tickClaim;
      const now = this.options.clock();
      if (this.running.has(job.name)) continue;
      if (due > now) wait = Math.min(wait, due - now);
      else if (this.running.size < maxJobs && !stop.aborted && (await this.guard(job, tickClaim.claim(now))))
        this.running.set(job.name, this.launch(tickClaim));
    }
    this.stateErrors = { last: this.stateErrors.since, since: new Map() };
    this.polledAt = performance.now();
    return wait;
  }

  async close(): Promise<void> {
    await this.options.launcher.close();
    await Promise.allSettled([...this.stores.values()].map((store) => store.close()));
  }

  async scheduledJobs(): Promise<ScheduledJob[]> {
    const now = this.options.clock();
    const claims = [...this.dueTimes.keys()];
    const jobs = await Promise.all(claims.map((each) => this.guard(each.job, each.describe(now))));
    return jobs.filter((job) => job !== undefined);
  }

  problems(): FileProblem[] {
    return [...this.options.registry.problems, ...this.stateErrors.last.values()];
  }

  isAlive(): boolean {
    return !this.options.stop.aborted && performance.now() - this.polledAt < STALL_TIMEOUT;
  }

  onRun(listener: (result: RunResult) => void): void {
    this.listeners.push(listener);
  }

  /** Returns when each job is due. It leaves out a job whose state file cannot be read. */
  private async readDueTimes(jobs: readonly JobWithSchedule[]): Promise<Map<TickClaim, number>> {
    const dueTimes = new Map<TickClaim, number>();
    const read = async (job: JobWithSchedule): Promise<void> => {
      const tickClaim = new TickClaim(job, await this.openStore(this.options.statePath(job)));
      dueTimes.set(tickClaim, await tickClaim.dueAt(this.options.clock(), this.running.has(job.name)));
    };
    for (const job of jobs) await this.guard(job, read(job));
    return dueTimes;
  }

  private async openStore(location: string): Promise<StateStore> {
    const store = this.stores.get(location) ?? (await (await loadStore()).open(location, { create: true }));
    this.stores.set(location, store);
    return store;
  }

  private async launch(tickClaim: TickClaim): Promise<void> {
    const { launcher, log, stop } = this.options;
    const { job, store } = tickClaim;
    const observer: Observer = {
      log: (level, message, fields) => {
        log(level, message, { job: job.name, ...fields });
      },
      progress: () => undefined,
    };
    const invocation = { job, statePath: store.location, options: {}, observer, stop };
    const result = await launcher.run(invocation, job.schedule.timeout);
    await this.guard(job, tickClaim.recordResult(result, this.options.clock()));
    this.running.delete(job.name);
    if (result.errorKind !== 'busy') for (const listener of this.listeners) listener(result);
    this.wakeUp.abort();
  }

  /** Turns a failure of `work` into a problem of the job, which is logged only when it is new. */
  private async guard<Result>(job: JobWithSchedule, work: Promise<Result>): Promise<Result | undefined> {
    try {
      return await work;
    } catch (error) {
      const message = job.redact(formatProblem(SyncError.from(error)));
      if (this.stateErrors.last.get(job.name)?.message !== message)
        this.options.log('warn', message, { job: job.name });
      this.stateErrors.since.set(job.name, { file: job.file, job: null, message });
      return undefined;
    }
  }
}
