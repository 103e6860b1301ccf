// One attempt at one task. It is built apart and runs in Temporal's sandbox, so it imports only types of ours.
import {
  ActivityCancellationType,
  ActivityFailure,
  defineQuery,
  defineSignal,
  isCancellation,
  proxyActivities,
  setHandler,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { Beat, Ending, Letters, Start } from '../protocol.js';

export async function tidemarkTask(start: Start): Promise<Ending> {
  const letters: Letters = {};
  setHandler(defineSignal<[Letters]>('post'), (more) => void Object.assign(letters, more));
  setHandler(defineQuery<unknown, [string]>('read'), (name) => letters[name] ?? null);

  const { copySlice } = proxyActivities<{ copySlice: (start: Start) => Promise<Ending> }>({
    startToCloseTimeout: '365 days',
    heartbeatTimeout: start.timeout,
    // The coordinator retries, since every attempt needs a generation that it has saved.
    retry: { maximumAttempts: 1 },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    // Or the worker that runs this code would take the activity, however busy it is.
    allowEagerDispatch: false,
  });
  try {
    return await copySlice(start);
  } catch (error) {
    if (isCancellation(error)) return {};
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    const beat = cause instanceof TimeoutFailure ? (cause.lastHeartbeatDetails as Beat | null) : null;
    return { isLost: true, beat: beat ?? undefined };
  }
}
