// Plugins classify their errors, and the engine retries the transient ones here.
import { isDeepStrictEqual } from 'node:util';
import type { Retry } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { pauseFor, unlessStopped } from './abort.js';

export interface RetryPolicy extends Omit<Retry, 'timeout'> {
  /** No attempt starts later than this many milliseconds after the first. */
  deadline?: number;
  stop: AbortSignal;
  onRetry(error: SyncError, pause: number): void;
}

/** An attempt calls `reached` with each position that it could resume from. */
type Attempt<Result> = (reached: (position: Json | undefined) => void) => Promise<Result>;

/** The pause doubles with each failure, up to `maxDelay`. Jitter keeps tasks from retrying at the same moment. */
export function backOff({ delay, maxDelay }: Pick<Retry, 'delay' | 'maxDelay'>, failures: number): number {
  return Math.round(Math.min(maxDelay, delay * 2 ** (failures - 1)) * (0.5 + Math.random() / 2));
}

/**
 * Calls `attempt` until it succeeds, fails with an error that is not transient, or has failed too often in a row.
 * An attempt that reaches a new position resets the count of failures.
 */
export async function retry<Result>(policy: RetryPolicy, attempt: Attempt<Result>): Promise<Result> {
  const deadline = performance.now() + (policy.deadline ?? Infinity);
  let failures = 0;
  let last: Json | undefined;
  const reached = (position = last): void => {
    // Ties that are read again end at the same position. That is no progress, so it does not reset the count.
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
      if (failures >= policy.attempts || performance.now() + pause > deadline) {
        const tries = failures > 1 ? ` Tried ${failures} times.` : '';
        throw new SyncError('permanent', error.message + tries, { fix: error.fix, cause: error });
      }
      policy.onRetry(error, pause);
      await pauseFor(pause, policy.stop);
    }
  }
}

/** Like `retry`, for work that changes nothing. A stop does not wait for the attempt to end. */
export function retryReadOnly<Result>(policy: RetryPolicy, attempt: Attempt<Result>): Promise<Result> {
  return unlessStopped(retry(policy, attempt), policy.stop);
}
