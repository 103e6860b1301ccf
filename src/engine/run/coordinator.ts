import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Lease, StateStore } from '../../plugin/state/store.js';
import { unsavedNotes } from '../../state/store/shared-state.js';
import type { Context } from '../runtime/context.js';
import { callBeforeHooks } from './hooks.js';
import { holdLock } from './lock.js';
import type { Executor } from '../task/protocol.js';
import { ThreadExecutor } from '../executors/threads/thread-pool.js';
import { Throttle } from '../runtime/throttle.js';

/** A command that holds its job's lock, and what its streams share. */
export interface Coordinator extends Context {
  lease: Lease;
  /** Aborted by `sync cancel`, as `stop` then is. */
  cancelled: AbortSignal;
  executor: Executor;
  /** Bounds the tasks that run at once, over all streams. */
  channels: LimitFunction;
  throttle: Throttle;
  /** Where the shared area is kept. */
  notes: Pick<StateStore, 'jobValue' | 'updateJobValue'>;
  /** The run's number in the history, once it has one. */
  run: number | null;
  /** Enters the run in the history. Not called by a run that is refused, which must touch nothing. */
  recordStart(): Promise<void>;
  /** Awaited by each stream between its checks and its first change. The hooks run once, for the first. */
  beforeRead(): Promise<void>;
  /** Announces documents that are about to be read. */
  expect(documents: number): void;
  /** Ends the executor and frees the lock. */
  close(): Promise<void>;
}

export async function openCoordinator(context: Context, startedAt: number): Promise<Coordinator> {
  const { job, nodes, options, observer, fleet } = context;
  const Remote = fleet && (await import('../../temporal/coordinator/executor.js')).TemporalExecutor;
  const hold = await holdLock(context);
  const { lease, cancelled } = hold;
  const stop = AbortSignal.any([context.stop, cancelled]);
  setMaxListeners(0, stop);
  const local = new ThreadExecutor(job, nodes);
  const executor: Executor = Remote ? new Remote(fleet, context, local) : local;
  const channels = pLimit(job.channels);
  if (fleet && !job.pipelines[0]!.setsChannels) fleet.size(channels);
  let recorded: Promise<number> | undefined;
  let called: Promise<void> | undefined;
  const coordinator: Coordinator = {
    ...context,
    stop,
    lease,
    cancelled,
    executor,
    channels,
    throttle: new Throttle(job.speed),
    notes: options.dryRun ? unsavedNotes(context.store) : context.store,
    run: null,
    async recordStart() {
      if (!options.dryRun) coordinator.run = await (recorded ??= lease.startRun(startedAt));
    },
    beforeRead: () =>
      (called ??= callBeforeHooks(coordinator, 'beforeRead', new Date(startedAt).toISOString())),
    expect(documents) {
      observer.progress(0, documents);
      executor.expect?.(documents);
    },
    async close() {
      await executor.close();
      await hold.release();
    },
  };
  return coordinator;
}
