// What the scheduler shows of itself. Nothing here can change a job.
import type { RunResult } from '../engine/runtime/result.js';
import type { Redact } from '../job/secrets/redact.js';
import type { StateStore } from '../plugin/state/store.js';

/** One scheduled job. Times are in epoch milliseconds. */
export interface Posting {
  job: string;
  file: string;
  /** Such as `every 30s`. */
  schedule: string;
  /** The next tick or retry. It lies in the past while the job is paused, still running, or waiting for its turn. */
  nextRun: number;
  /** The time between two ticks, at present. */
  interval: number;
  /** Scheduled runs that have failed in a row, and the last one's error, which the history may not have. */
  failures: number;
  error: string | null;
  store: StateStore;
  redact: Redact;
}

/** A job file that cannot be used as it is now. `job` is set if an earlier version of it is still scheduled. */
export interface FileProblem {
  file: string;
  job: string | null;
  message: string;
}

export interface Board {
  postings(): Promise<Posting[]>;
  problems(): FileProblem[];
  /** Whether the scheduler has looked at its jobs lately, and is not shutting down. */
  isAlive(): boolean;
  /** Hears of every run that this scheduler started, when it ends. One that found its job busy does not count. */
  onRun(listener: (result: RunResult) => void): void;
}
