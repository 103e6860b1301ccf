// The library. Whatever is exported here stays.
import { runJob } from './engine/commands/run.js';
import type { RunOptions as EngineOptions } from './engine/commands/session.js';
import type { Observer } from './engine/runtime/context.js';
import { emptyRunResult, outcomeOf, type RunResult } from './engine/runtime/result.js';
import { loadJob } from './job/load.js';
import { statePath } from './job/state-path.js';
import { temporalExecutor } from './temporal/index.js';
import type { TemporalOptions } from './temporal/server.js';

export type { RunResult, StreamResult } from './engine/runtime/result.js';
export { SyncError } from './plugin/errors.js';

export interface RunOptions extends Omit<EngineOptions, 'asksForLock' | 'byKeyOnly' | 'executor'> {
  /** Run the tasks on the workers of this Temporal server. */
  temporal?: TemporalOptions;
  /** Fill `${NAME}` in the job, before the environment does. */
  parameters?: Record<string, string>;
  /** The state file. By default it is found as the command line finds it. */
  state?: string;
  /** Aborting it stops the run after the batches in flight, with checkpoints saved. */
  signal?: AbortSignal;
  log?: Observer['log'];
}

/** Does what `sync run` does. It rejects only for a bad job file: a failed run is told by the result's `status`. */
export async function run(file: string, options: RunOptions = {}): Promise<RunResult> {
  const {
    parameters,
    state,
    temporal,
    signal = new AbortController().signal,
    log = () => undefined,
    ...rest
  } = options;
  const job = await loadJob(file, parameters);
  const observer = { log, progress: () => undefined };
  let location: string;
  try {
    location = statePath(state, job);
  } catch (error) {
    return { ...emptyRunResult(job.name), ...outcomeOf(error, signal, job.redact) };
  }
  return runJob({
    job,
    statePath: location,
    options: { ...rest, executor: temporalExecutor(temporal) },
    observer,
    stop: signal,
    reloadJob: () => loadJob(file, parameters),
  });
}
