// A version begins with its generation, which is the time at which its row was read.
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';

/** For this long after a deletion, an insert that a dead or frozen process has sent before it may still arrive. */
const LATE_INSERT_TIME = MILLISECONDS_PER_DAY;

/** The lowest version of the rows that were read at this time or later. */
export function firstVersionAt(time: number): bigint {
  return BigInt(Math.max(time, 0)) * BATCHES_PER_GENERATION;
}

/** See `EraseRequest.settledBelow`. */
export function settledBelow(now: number): bigint {
  return firstVersionAt(now - LATE_INSERT_TIME);
}
