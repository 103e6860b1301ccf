// `sync wait`: waits until a job's destinations have all that the source had at a given time.
import { SyncError } from '../../plugin/errors.js';
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import type { Successes } from '../../state/store/job-values.js';
import { LinkedAbortController, pauseFor, unlessStopped } from '../runtime/abort.js';

const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 2000;
/** A read gets this long even if the timeout is nearer, so that a very short one still gives an answer. */
const SHORTEST_READ_TIME = 5000;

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

async function readWithin(
  time: number,
  { read, stop }: Pick<WaitRequest, 'read' | 'stop'>,
): Promise<Successes> {
  const limit = new LinkedAbortController(stop);
  const timer = setTimeout(
    () => {
      limit.abort(new SyncError('transient', 'The server that has the copy of its state did not answer.'));
    },
    Math.min(time, MILLISECONDS_PER_DAY),
  );
  try {
    return await unlessStopped(read(), limit.signal);
  } finally {
    clearTimeout(timer);
    limit.unlink();
  }
}

/** An outage does not end the wait. Any other error does. */
export async function waitForSuccess({ through, timeout, stop, read }: WaitRequest): Promise<WaitResult> {
  const deadline = performance.now() + timeout;
  const result: WaitResult = { isSynced: false, successes: {}, outage: undefined };
  for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    try {
      result.successes = await readWithin(Math.max(SHORTEST_READ_TIME, deadline - performance.now()), {
        read,
        stop,
      });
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
