// Some parts of a state describe things outside it. These rules drop such a part when the two may no longer match,
// as after a rollback or an import.
import type { StreamState } from '../schema.js';

/** Plugin state keeps no history, so it matches only the revision that it was saved with. */
export function withoutPluginState(state: StreamState): StreamState {
  const rest = { ...state };
  delete rest.hasPluginState;
  delete rest.lacksPluginState;
  return rest;
}

/** Drops the execution ids, so that the next run does not attach to tasks that were started before this state. */
export function withoutExecutionIds(state: StreamState): StreamState {
  const plans = state.plans.map((plan) => {
    const rest = { ...plan };
    delete rest.executionId;
    return rest;
  });
  return { ...state, plans };
}

/** Other runs may have written rows since the clean stop, and the restored state does not know of them. */
export function withoutCleanStop(state: StreamState): StreamState {
  return { ...state, stoppedCleanly: undefined };
}
