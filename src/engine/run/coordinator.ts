import type { StateManager } from '../../state/manager/state-manager.js';
import type { Executor } from '../executors/executor.js';
import type { StreamCheck } from '../inspect/inspection.js';
import type { Context } from '../runtime/context.js';
import { Throttle } from '../runtime/throttle.js';
import { callBeforeHooks } from './hooks.js';

/** What the streams of one run share. Only the process that holds the job's lock has one. */
export interface Coordinator {
  context: Context;
  stateManager: StateManager;
  executor: Executor;
  /** The executor's own checks of each stream. */
  executorCheck: StreamCheck | undefined;
  throttle: Throttle;
  /** Enters the run in the history. A run that is refused does not call this, since it must change nothing. */
  recordStart(): Promise<void>;
  /** Each stream calls this between its checks and its first change. The `beforeRead` hooks run only for the first. */
  beforeRead(): Promise<void>;
}

export function createCoordinator(
  parts: Pick<Coordinator, 'context' | 'stateManager' | 'executor' | 'executorCheck'>,
  startedAt: string,
): Coordinator {
  const { context, stateManager } = parts;
  const caller = { ...context, statePath: context.store.location };
  let hooks: Promise<void> | undefined;
  return {
    ...parts,
    throttle: new Throttle(context.job.speed),
    recordStart: () => stateManager.recordRunStart(Date.parse(startedAt)),
    beforeRead: () => (hooks ??= callBeforeHooks(caller, 'beforeRead', startedAt)),
  };
}
