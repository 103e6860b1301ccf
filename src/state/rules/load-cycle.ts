// The load cycle rules. A load cycle is all that a group of streams writes between its preSql and its postSql. It may
// take any number of runs.
import type { StreamState } from '../schema.js';

export interface CycleMember {
  state: StreamState;
  isIncremental: boolean;
}

/** Once postSql has begun, it is no fault if the table is gone, replaced or empty. */
export function hasBegunPostSql({ loadCycle }: StreamState): boolean {
  return loadCycle !== undefined && (loadCycle.done.length > 0 || loadCycle.trying !== undefined);
}

/** Whether the stream has written all that it must write in the open cycle. */
export function isLoaded({ state: { loadCycle, plans }, isIncremental }: CycleMember): boolean {
  return loadCycle !== undefined && plans.length === 0 && (isIncremental || loadCycle.copied);
}

/** Whether the open cycle can take no more rows, so that a run must finish its postSql before it writes any. */
export function needsPostSqlFirst(members: CycleMember[]): boolean {
  if (members.some(({ state }) => hasBegunPostSql(state))) return true;
  return members.some(({ isIncremental }) => !isIncremental) && members.every(isLoaded);
}

/**
 * Whether preSql must run. A full copy that is outside the cycle needs the table as preSql leaves it, so then all
 * streams start over. An incremental stream can just join the open cycle.
 */
export function needsPreSql(members: CycleMember[]): boolean {
  const outside = members.filter(({ state }) => !state.loadCycle);
  return outside.length === members.length || outside.some(({ isIncremental }) => !isIncremental);
}

/** Drops the checkpoints of a full copy, because preSql is about to erase the rows that they describe. */
export function leaveLoadCycle({ state, isIncremental }: CycleMember): StreamState {
  const rest = withoutLoadCycle(state);
  // A full copy may still have a watermark from the time when the job was incremental.
  return isIncremental ? rest : { ...rest, plans: [], watermark: null };
}

export function joinLoadCycle(state: StreamState): StreamState {
  return { ...state, loadCycle: state.loadCycle ?? { copied: false, done: [] } };
}

export function withoutLoadCycle(state: StreamState): StreamState {
  const rest = { ...state };
  delete rest.loadCycle;
  return rest;
}
