import { setTimeout as sleep } from 'node:timers/promises';
import type { Retry } from '../job/schema.js';
import { SyncError } from '../plugin/errors.js';

export interface RetryPolicy extends Omit<Retry, 'timeout'> {
  /** No try starts later than this many milliseconds after the first. */
  patience?: number;
  stop: AbortSignal;
  onRetry(error: SyncError, pause: number): void;
}

/** Doubles up to the cap, and is spread over its upper half so that tasks do not return together. */
export function backOff({ delay, maxDelay }: Pick<Retry, 'delay' | 'maxDelay'>, failures: number): number {
  return Math.round(Math.min(maxDelay, delay * 2 ** (failures - 1)) * (0.5 + Math.random() / 2));
}

/**
 * Calls `attempt` until it succeeds, or fails in a way that is not transient, or too often in a row.
 * An attempt that calls `progressed` starts the count anew. On a stop, the pause rejects with its reason.
 */
export async function retrying<Result>(
  policy: RetryPolicy,
  attempt: (progressed: () => void) => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + (policy.patience ?? Infinity);
  let failures = 0;
  for (;;) {
    try {
      return await attempt(() => (failures = 0));
    } catch (thrown) {
      const error = SyncError.from(thrown);
      if (error.kind !== 'transient') throw thrown;
      policy.stop.throwIfAborted();
      const pause = backOff(policy, ++failures);
      if (failures >= policy.attempts || performance.now() + pause > deadline) throw gaveUp(error, failures);
      policy.onRetry(error, pause);
      await pauseFor(pause, policy.stop);
    }
  }
}

/** Rejects with the signal's own reason, by which callers tell a stop from a failure. */
export async function pauseFor(milliseconds: number, stop: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal: stop }).catch(() => {
    stop.throwIfAborted();
  });
}

/** For work that changes nothing: on a stop, it is left behind. */
export function unlessStopped<Result>(work: Promise<Result>, stop: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const leave = (): void => {
      reject(stop.reason as Error);
    };
    if (stop.aborted) leave();
    stop.addEventListener('abort', leave);
    work.then(resolve, reject).finally(() => {
      stop.removeEventListener('abort', leave);
    });
  });
}

function gaveUp(error: SyncError, failures: number): SyncError {
  const tries = failures > 1 ? ` Tried ${failures} times.` : '';
  return new SyncError('permanent', error.message + tries, { fix: error.fix, cause: error });
}
