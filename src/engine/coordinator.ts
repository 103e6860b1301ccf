import pLimit, { type LimitFunction } from 'p-limit';
import { SyncError } from '../plugin/errors.js';
import type { Lease } from '../plugin/store.js';
import type { Context } from './context.js';
import { pauseFor } from './retry.js';
import type { Executor } from './task.js';
import { ThreadExecutor } from './threads/executor.js';
import { Throttle } from './throttle.js';

/** A command that holds its job's lock, and what its streams share. */
export interface Coordinator extends Context {
  lease: Lease;
  executor: Executor;
  /** Bounds the tasks that run at once, over all streams. */
  channels: LimitFunction;
  throttle: Throttle;
  /** The run's number in the history, once it has one. */
  run: number | null;
  /** Enters the run in the history. Not called by a run that is refused, which must touch nothing. */
  recordStart(): Promise<void>;
  /** Announces documents that are about to be read. */
  expect(documents: number): void;
}

const LOCK_POLL = 200;

/** Stands in for the lock in a dry run, which saves nothing and so may go on beside a real run. */
const DRY_LEASE: Lease = {
  commit: (changes) => Promise.resolve(changes.map(() => 0)),
  nextGeneration: (_, floor) => Promise.resolve(floor),
  dismiss: () => Promise.resolve(0),
  startRun: () => Promise.resolve(0),
  finishRun: () => Promise.resolve(),
  release: () => Promise.resolve(),
};

async function takeLock({ job, store, options, observer, stop }: Context): Promise<Lease> {
  for (let first = true; ; first = false) {
    try {
      return await store.lock(job.name, job.state.lockTimeout);
    } catch (error) {
      const { kind, message } = SyncError.from(error);
      if (kind !== 'busy' || !options.wait) throw error;
      if (first) observer.log('info', `${message} Waiting for it.`);
      await pauseFor(LOCK_POLL, stop);
    }
  }
}

/** The caller releases the lease and closes the executor. */
export async function openCoordinator(context: Context, startedAt: number): Promise<Coordinator> {
  const { job, nodes, options, observer } = context;
  const lease = options.dryRun ? DRY_LEASE : await takeLock(context);
  const executor = new ThreadExecutor(job, nodes);
  let recorded: Promise<number> | undefined;
  const coordinator: Coordinator = {
    ...context,
    lease,
    executor,
    channels: pLimit(job.defaults.channels),
    throttle: new Throttle(job.speed),
    run: null,
    async recordStart() {
      if (!options.dryRun) coordinator.run = await (recorded ??= lease.startRun(startedAt));
    },
    expect(documents) {
      observer.progress(0, documents);
      executor.expect(documents);
    },
  };
  return coordinator;
}
