import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Retry } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';

export interface RetryPolicy extends Omit<Retry, 'timeout'> {
  /** No try starts later than this many milliseconds after the first. */
  patience?: number;
  stop: AbortSignal;
  onRetry(error: SyncError, pause: number): void;
}

/** An attempt tells `reached` of each position that it could be resumed from. */
export type Attempt<Result> = (reached: (position: Json | undefined) => void) => Promise<Result>;

/** Doubles up to the cap, and is spread over its upper half so that tasks do not return together. */
export function backOff({ delay, maxDelay }: Pick<Retry, 'delay' | 'maxDelay'>, failures: number): number {
  return Math.round(Math.min(maxDelay, delay * 2 ** (failures - 1)) * (0.5 + Math.random() / 2));
}

/**
 * Calls `attempt` until it succeeds, or fails in a way that is not transient, or too often in a row.
 * A new position starts the count anew. On a stop, the pause rejects with its reason.
 */
export async function retrying<Result>(policy: RetryPolicy, attempt: Attempt<Result>): Promise<Result> {
  const deadline = performance.now() + (policy.patience ?? Infinity);
  let failures = 0;
  let last: Json | undefined;
  const reached = (position = last): void => {
    // Ties that are read again end at the same position, and must not earn more tries.
    if (!isDeepStrictEqual(position, last)) failures = 0;
    last = position;
  };
  for (;;) {
    try {
      return await attempt(reached);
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
