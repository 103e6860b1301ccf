import type { StateManager } from '../../state/manager/state-manager.js';
import type { Executor } from '../executors/executor.js';
import type { StreamCheck } from '../inspect/inspection.js';
import type { Context } from '../runtime/context.js';
import { emptyRunResult, type StreamResult, summarize } from '../runtime/result.js';
import { Throttle } from '../runtime/throttle.js';
import type { WriteGuard } from './copy-keeper.js';
import { callBeforeHooks, callSchemaHooks } from './hooks.js';

/** What the streams of one run share. Only the process that holds the job's lock has one. */
export interface Coordinator {
  context: Context;
  stateManager: StateManager;
  executor: Executor;
  /** The executor's own checks of each stream. */
  executorCheck: StreamCheck | undefined;
  throttle: Throttle;
  writeGuard: WriteGuard;
  /** In epoch milliseconds. */
  startedAt: number;
  /** Enters the run in the history. A run that is refused does not call this, since it must change nothing. */
  recordStart(): Promise<void>;
  /** Each stream calls this between its checks and its first change. The `beforeRead` hooks run only for the first. */
  beforeRead(): Promise<void>;
  /** Calls the `afterSchemaChange` hooks for a part of a run that goes on. Returns a warning for each that failed. */
  afterSchemaChange(streams: StreamResult[]): Promise<string[]>;
}

export function createCoordinator(
  parts: Pick<Coordinator, 'context' | 'stateManager' | 'executor' | 'executorCheck' | 'writeGuard'>,
  startedAt: string,
): Coordinator {
  const { context, stateManager } = parts;
  const caller = { ...context, statePath: context.store.location };
  let hooks: Promise<void> | undefined;
  return {
    ...parts,
    startedAt: Date.parse(startedAt),
    throttle: new Throttle(context.job.speed),
    recordStart: () => stateManager.recordRunStart(Date.parse(startedAt)),
    beforeRead: () => (hooks ??= callBeforeHooks(caller, 'beforeRead', startedAt)),
    afterSchemaChange(streams) {
      const run = {
        ...emptyRunResult(context.job.name),
        run: stateManager.runId,
        startedAt,
        state: caller.statePath,
      };
      return callSchemaHooks(caller, summarize(run, streams, false));
    },
  };
}
