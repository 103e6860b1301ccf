// Tells the changes of a state that may reach the copy late from those that must reach it at once.
import { isDeepStrictEqual } from 'node:util';
import type { StreamState } from '../schema.js';

/**
 * The state without its mere progress. A host that starts from older progress only reads more. Anything else that a run
 * saves, such as a load that has begun or a postSql that was sent, must be known before the run acts on it.
 */
function withoutProgress(state: StreamState): unknown {
  const rest = {
    ...state,
    watermark: state.watermark !== null,
    syncedThrough: undefined,
    inFlight: undefined,
    oldRowsRetired: undefined,
    hiddenFields: undefined,
    checkedFields: undefined,
    passed: undefined,
    hasPluginState: undefined,
    lacksPluginState: undefined,
    plans: state.plans
      .filter(({ kind }) => kind !== 'incremental' && kind !== 'changes')
      .map(({ kind, plannedAt }) => [kind, plannedAt]),
    destinations: state.destinations.map(({ audit, ...destination }) => ({
      ...destination,
      populated: undefined,
      erasedBefore: undefined,
      audit: [audit?.damage, audit?.isFilling, audit?.isRemapped, audit?.isBlocked],
    })),
  };
  // This removes the keys that are undefined, as storing the state would.
  return JSON.parse(JSON.stringify(rest));
}

export function differsOnlyInProgress(a: StreamState, b: StreamState): boolean {
  return isDeepStrictEqual(withoutProgress(a), withoutProgress(b));
}
