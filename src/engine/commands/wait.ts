// `sync wait`: waits until a job's destinations have all that the source had at a given time.
import { SyncError } from '../../plugin/errors.js';
import type { Successes } from '../../state/store/job-values.js';
import { pauseFor, unlessStopped } from '../runtime/abort.js';

const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 2000;

export interface WaitRequest {
  /** In epoch milliseconds. */
  through: number;
  timeout: number;
  stop: AbortSignal;
  /** Reads the record of the streams that are waited for. */
  read: () => Promise<Successes>;
}

export interface WaitResult {
  isSynced: boolean;
  /** As last read. */
  successes: Successes;
  /** The outage that kept the last read from an answer, if one did. */
  outage: SyncError | undefined;
}

/** The labels of the streams that no run planned at or after `through` has synced. */
export function streamsBehind(successes: Successes, through: number): string[] {
  return Object.entries(successes).flatMap(([label, time]) => (time === null || time < through ? label : []));
}

/** An outage does not end the wait. Any other error does. */
export async function waitForSuccess({ through, timeout, stop, read }: WaitRequest): Promise<WaitResult> {
  const deadline = performance.now() + timeout;
  const result: WaitResult = { isSynced: false, successes: {}, outage: undefined };
  for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    try {
      result.successes = await unlessStopped(read(), stop);
      result.outage = undefined;
    } catch (error) {
      if (!(error instanceof SyncError) || error.kind !== 'transient') throw error;
      result.outage = error;
    }
    const { successes } = result;
    result.isSynced = Object.keys(successes).length > 0 && streamsBehind(successes, through).length === 0;
    const timeLeft = deadline - performance.now();
    if (result.isSynced || timeLeft <= 0) return result;
    await pauseFor(Math.min(pause, timeLeft), stop);
  }
}
