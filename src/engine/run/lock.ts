import { SyncError } from '../../plugin/errors.js';
import type { StateWriter } from '../../plugin/state/store.js';
import { StateManager } from '../../state/manager/state-manager.js';
import { isCancelled, loadPause, pauseText } from '../../state/store/job-values.js';
import { pauseFor } from '../runtime/abort.js';
import type { Context } from '../runtime/context.js';

const POLL_INTERVAL = 200;

type LockContext = Pick<Context, 'job' | 'options' | 'store' | 'observer' | 'stop'>;

/**
 * Runs `work` while it holds the job's lock. `cancelled` is aborted by `sync cancel`. All changes to the state go
 * to `writer`.
 */
export async function withJobLock<Result>(
  context: LockContext,
  writer: StateWriter,
  work: (stateManager: StateManager, cancelled: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const { job, store, observer } = context;
  const stateManager = await takeLock(context, writer);
  const cancel = new AbortController();
  const pollForCancel = async (): Promise<void> => {
    if (cancel.signal.aborted || !(await isCancelled(store, job.name, stateManager.holder))) return;
    observer.log('warn', 'Cancelled by `sync cancel`. Stopping after the batch in flight.');
    cancel.abort(new Error('Cancelled.'));
  };
  // An error of the state file is ignored here, because the next save meets it too and reports it.
  const polling = setInterval(() => void pollForCancel().catch(() => undefined), POLL_INTERVAL);
  try {
    await checkPaused(context);
    return await work(stateManager, cancel.signal);
  } finally {
    clearInterval(polling);
    await stateManager.release();
  }
}

async function takeLock(
  { job, store, options, observer, stop }: LockContext,
  writer: StateWriter,
): Promise<StateManager> {
  for (let isFirstTry = true; ; isFirstTry = false) {
    try {
      return await StateManager.lock(store, writer, job.name, job.state.lockTimeout);
    } catch (error) {
      const { kind, message } = SyncError.from(error);
      if (kind !== 'busy' || !options.wait) throw error;
      if (isFirstTry) observer.log('info', `${message} Waiting for it.`);
      await pauseFor(POLL_INTERVAL, stop);
    }
  }
}

/** This runs under the lock. So once `sync pause` has seen that the job is idle, no scheduled run can still begin. */
async function checkPaused({ job, store, options, observer }: LockContext): Promise<void> {
  const pause = await loadPause(store, job.name);
  if (!pause) return;
  const message = `Job ${job.name} is paused ${pauseText(pause)}.`;
  if (options.unlessPaused) throw new SyncError('busy', message, { fix: '`sync resume` ends the pause.' });
  observer.log('warn', `${job.redact(message)} That holds back scheduled runs only.`);
}
