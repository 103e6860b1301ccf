// The read-only view of the scheduler, for the status page and the metrics.
import type { RunResult } from '../engine/runtime/result.js';
import type { Redact } from '../job/secrets/redact.js';
import type { StateReader } from '../plugin/state/store.js';

/** One scheduled job. Times are in epoch milliseconds. */
export interface ScheduledJob {
  job: string;
  file: string;
  /** Such as `every 30s`. */
  schedule: string;
  /** The next tick or retry. It lies in the past while the job is paused, still running, or waiting for its turn. */
  nextRun: number;
  /** The time between two ticks, at present. */
  interval: number;
  /** How many scheduled runs have failed in a row, and the last error. The run history may lack that error. */
  failures: number;
  error: string | null;
  store: StateReader;
  redact: Redact;
}

/** A job file that cannot be used as it is now. `job` is set if an earlier version of it is still scheduled. */
export interface FileProblem {
  file: string;
  job: string | null;
  message: string;
}

export interface SchedulerStatus {
  scheduledJobs(): Promise<ScheduledJob[]>;
  problems(): FileProblem[];
  /** Whether the scheduler has polled its jobs lately, and is not shutting down. */
  isAlive(): boolean;
  /** Calls `listener` at the end of each run that this scheduler started, unless the run found its job busy. */
  onRun(listener: (result: RunResult) => void): void;
}
