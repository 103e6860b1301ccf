import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observer } from '../engine/runtime/context.js';
import { type RunResult, formatProblem } from '../engine/runtime/result.js';
import { loadStore } from '../job/plugins/registry.js';
import { SyncError } from '../plugin/errors.js';
import type { StateStore } from '../plugin/state/store.js';
import { Appointment } from './tick-claim.js';
import type { Board, FileProblem, Posting } from './status.js';
import type { Roster } from './job-registry.js';
import type { Launcher } from './runner-pool.js';
import type { ScheduledJob } from './timetable.js';

/** The longest sleep. Looking often costs little, and sees edits, pauses and a stepped clock. */
const POLL = 1000;
/** A transaction on a state file may be waited for, for 30 seconds. */
const STALLED = 60_000;

export interface SchedulerOptions {
  roster: Roster;
  launcher: Launcher;
  stateOf(job: ScheduledJob): string;
  maxJobs: number;
  log: Observer['log'];
  stop: AbortSignal;
  clock(): number;
}

/** Starts each job of the roster when it is due. A fault of one job, or of its state file, spares the others. */
export class Scheduler implements Board {
  private readonly stores = new Map<string, StateStore>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly listeners: ((result: RunResult) => void)[] = [];
  /** By job, what was wrong with its state at the last look, and what has been since. */
  private faults = { last: new Map<string, FileProblem>(), since: new Map<string, FileProblem>() };
  private appointments: Appointment[] = [];
  private nap = new AbortController();
  private lookedAt = performance.now();

  constructor(private readonly options: SchedulerOptions) {
    setMaxListeners(0, options.stop);
  }

  /** Returns after a stop, once every run has saved its checkpoints. */
  async run(): Promise<void> {
    const { stop } = this.options;
    stop.addEventListener('abort', () => {
      this.nap.abort();
    });
    while (!stop.aborted) {
      const { signal } = (this.nap = new AbortController());
      await sleep(await this.look(), undefined, { signal }).catch(() => undefined);
    }
    await Promise.all(this.running.values());
  }

  /** Starts what is due, the longest overdue first. Returns the milliseconds until it should be called again. */
  async look(): Promise<number> {
    const { roster, maxJobs, stop } = this.options;
    await roster.refresh();
    const waiting = await this.book(roster.jobs);
    let wait = POLL;
    for (const { appointment, due } of waiting.sort((a, b) => a.due - b.due)) {
      const { job } = appointment;
      const now = this.options.clock();
      if (this.running.has(job.name)) continue;
      if (due > now) wait = Math.min(wait, due - now);
      else if (
        this.running.size < maxJobs &&
        !stop.aborted &&
        (await this.guard(job, appointment.claim(now)))
      )
        this.running.set(job.name, this.launch(appointment));
    }
    this.faults = { last: this.faults.since, since: new Map() };
    this.lookedAt = performance.now();
    return wait;
  }

  async close(): Promise<void> {
    await this.options.launcher.close();
    await Promise.allSettled([...this.stores.values()].map((store) => store.close()));
  }

  async postings(): Promise<Posting[]> {
    const now = this.options.clock();
    const postings = this.appointments.map((each) => this.guard(each.job, each.posting(now)));
    return (await Promise.all(postings)).filter((posting) => posting !== undefined);
  }

  problems(): FileProblem[] {
    return [...this.options.roster.problems, ...this.faults.last.values()];
  }

  isAlive(): boolean {
    return !this.options.stop.aborted && performance.now() - this.lookedAt < STALLED;
  }

  onRun(listener: (result: RunResult) => void): void {
    this.listeners.push(listener);
  }

  /** Finds each job's ticks, and when it is due. */
  private async book(jobs: readonly ScheduledJob[]): Promise<{ appointment: Appointment; due: number }[]> {
    const booked: { appointment: Appointment; due: number }[] = [];
    const bookOne = async (job: ScheduledJob): Promise<void> => {
      const appointment = new Appointment(job, await this.storeAt(this.options.stateOf(job)));
      booked.push({
        appointment,
        due: await appointment.dueAt(this.options.clock(), this.running.has(job.name)),
      });
    };
    for (const job of jobs) await this.guard(job, bookOne(job));
    this.appointments = booked.map(({ appointment }) => appointment);
    return booked;
  }

  private async storeAt(location: string): Promise<StateStore> {
    const store = this.stores.get(location) ?? (await (await loadStore()).open(location, { create: true }));
    this.stores.set(location, store);
    return store;
  }

  private async launch(appointment: Appointment): Promise<void> {
    const { launcher, log, stop } = this.options;
    const { job, store } = appointment;
    const observer: Observer = {
      log: (level, message, fields) => {
        log(level, message, { job: job.name, ...fields });
      },
      progress: () => undefined,
    };
    const invocation = { job, state: store.location, options: {}, observer, stop };
    const result = await launcher.run(invocation, job.schedule.timeout);
    await this.guard(job, appointment.settle(result, this.options.clock()));
    this.running.delete(job.name);
    if (result.errorKind !== 'busy') for (const listener of this.listeners) listener(result);
    this.nap.abort();
  }

  /** Logs a fault only when it is new. */
  private async guard<Result>(job: ScheduledJob, work: Promise<Result>): Promise<Result | undefined> {
    try {
      return await work;
    } catch (error) {
      const message = job.redact(formatProblem(SyncError.from(error)));
      if (this.faults.last.get(job.name)?.message !== message)
        this.options.log('warn', message, { job: job.name });
      this.faults.since.set(job.name, { file: job.file, job: null, message });
      return undefined;
    }
  }
}
