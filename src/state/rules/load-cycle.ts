// The round rules. A round is all that some streams write between their preSql and their postSql, in any
// number of runs.
import type { StreamState } from '../schema.js';

export interface CycleMember {
  state: StreamState;
  isIncremental: boolean;
}

/** From then on, the table may rightly be gone, replaced or empty. */
export function postSqlBegun({ round }: StreamState): boolean {
  return round !== undefined && (round.done.length > 0 || round.trying !== undefined);
}

export function hasFinished({ state, isIncremental }: CycleMember): boolean {
  return state.round !== undefined && state.plans.length === 0 && (isIncremental || state.round.copied);
}

/** Whether the open round can take no more rows, so that a run must end it before it writes any. */
export function mustEndFirst(streams: CycleMember[]): boolean {
  if (streams.some(({ state }) => postSqlBegun(state))) return true;
  return streams.some(({ isIncremental }) => !isIncremental) && streams.every(hasFinished);
}

/**
 * Whether preSql is due. A full copy that is in no round, or whose part was discarded, needs the table as preSql
 * leaves it, so then all start over. Incremental streams just join the round that is open.
 */
export function startsOver(streams: CycleMember[]): boolean {
  const outside = streams.filter(({ state }) => !state.round);
  return outside.length === streams.length || outside.some(({ isIncremental }) => !isIncremental);
}

/** Must be saved before preSql runs, or a crash would leave checkpoints of rows that it has erased. */
export function forgetRound({ state, isIncremental }: CycleMember): StreamState {
  // A full copy may still have the watermark of the incremental job that it was.
  return isIncremental ? withoutRound(state) : { ...withoutRound(state), plans: [], watermark: null };
}

/** Must be saved for all streams at once, after preSql and before the first write. */
export function joinRound(state: StreamState): StreamState {
  return { ...state, round: state.round ?? { copied: false, done: [] } };
}

export function withoutRound(state: StreamState): StreamState {
  const rest = { ...state };
  delete rest.round;
  return rest;
}
