import type { Job } from '../../job/job.js';
import type { Retry } from '../../job/schema.js';
import type { StateStore } from '../../plugin/state/store.js';
import type { PluginInstances } from './plugin-instances.js';
import { type Attempt, retrying, type RetryPolicy, unlessStopped } from './retry.js';
import type { WorkerPool } from '../../temporal/coordinator/worker-pool.js';
import type { TemporalOptions } from '../../temporal/server.js';

/** Hears what a command is doing. All text has had its secrets removed. */
export interface Observer {
  log(level: 'debug' | 'info' | 'warn', message: string, fields?: Record<string, unknown>): void;
  /** Called with what to add to the documents read, and to the documents expected. */
  progress(read: number, expected: number): void;
}

export interface RunOptions {
  /** Only this stream, or only these. */
  stream?: string | readonly string[];
  /** Send every document again. */
  full?: boolean;
  /** Load everything again and remove the old rows, also those whose documents are gone. */
  purge?: boolean;
  /** Send the documents with `from <= cursor < to` again, and leave the watermark alone. */
  backfill?: { from?: string; to?: string };
  /** Go on copying changes until stopped. */
  follow?: boolean;
  /** Read and encode, but change nothing. */
  dryRun?: boolean;
  /** Keep a watermark that was saved for another source, filter, cursor or table. */
  adoptState?: boolean;
  /** Allow a first or full run into a table where documents sent twice count twice. */
  allowResend?: boolean;
  /** Replaces the job's `errorLimit`. */
  errorLimit?: number;
  /** Wait for the job's lock instead of failing. */
  wait?: boolean;
  /** End as `busy` if the job is paused. */
  unlessPaused?: boolean;
  /** Run the tasks on the workers of this Temporal server. */
  temporal?: TemporalOptions;
  /** Set when documents are only sent by key, as rejects and repairs are, so that the checks on starting over do not apply. */
  byKeyOnly?: boolean;
}

/** What every step of a command needs. */
export interface Context {
  job: Job;
  /** Where the state is. */
  state: string;
  options: RunOptions;
  nodes: PluginInstances;
  store: StateStore;
  /** The workers, with the option `temporal`. */
  fleet?: WorkerPool;
  observer: Observer;
  /** Aborted when the user asks the command to end. */
  stop: AbortSignal;
}

export function retryPolicy(
  { job, options, observer, stop }: Pick<Context, 'job' | 'options' | 'observer' | 'stop'>,
  retry: Retry,
  stream?: string,
): RetryPolicy {
  return {
    ...retry,
    ...(options.follow && { attempts: Infinity }),
    stop,
    onRetry(error, pause) {
      observer.log('warn', `${job.redact(error.message)} Trying again in ${(pause / 1000).toFixed(1)} s.`, {
        stream,
      });
    },
  };
}

/** Retries work that changes nothing, and leaves it behind on a stop. */
export function look<Result>(policy: RetryPolicy, work: Attempt<Result>): Promise<Result> {
  return unlessStopped(retrying(policy, work), policy.stop);
}
