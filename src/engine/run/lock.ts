import { SyncError } from '../../plugin/errors.js';
import type { Lease } from '../../plugin/state/store.js';
import { isCancelled, pauseOf, pauseText } from '../../state/store/controls.js';
import type { Context } from '../runtime/context.js';
import { pauseFor } from '../runtime/retry.js';

const POLL = 200;

/** A job's lock, as one command holds it. */
export interface Hold {
  lease: Lease;
  /** Aborted by `sync cancel`. */
  cancelled: AbortSignal;
  release(): Promise<void>;
}

/** Stands in for the lock in a dry run, which saves nothing and so may go on beside a real run. */
const DRY_LEASE: Lease = {
  holder: { pid: 0, host: '', since: 0 },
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
      await pauseFor(POLL, stop);
    }
  }
}

/** Asked under the lock: once `sync pause` has seen the job idle, no unattended run can still begin. */
async function heedPause({ job, store, options, observer }: Context): Promise<void> {
  const pause = await pauseOf(store, job.name);
  if (!pause) return;
  const message = `Job ${job.name} is paused ${pauseText(pause)}.`;
  if (options.unlessPaused) throw new SyncError('busy', message, { fix: '`sync resume` ends the pause.' });
  observer.log('warn', `${job.redact(message)} That holds back scheduled runs only.`);
}

export async function holdLock(context: Context): Promise<Hold> {
  const { job, store, options, observer } = context;
  const lease = options.dryRun ? DRY_LEASE : await takeLock(context);
  const cancel = new AbortController();
  const look = async (): Promise<void> => {
    if (cancel.signal.aborted || !(await isCancelled(store, job.name, lease.holder))) return;
    observer.log('warn', 'Cancelled by `sync cancel`. Stopping after the batch in flight.');
    cancel.abort(new Error('Cancelled.'));
  };
  // The next commit meets any fault of the state, and reports it.
  const watch = setInterval(() => void look().catch(() => undefined), POLL);
  const release = (): Promise<void> => {
    clearInterval(watch);
    return lease.release();
  };
  try {
    await heedPause(context);
  } catch (error) {
    await release();
    throw error;
  }
  return { lease, cancelled: cancel.signal, release };
}
