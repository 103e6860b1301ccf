// The rules for what must stay out of the copy. Anyone who may read the destination's database can read the copy, so it
// may tell them nothing that the job hides. These are pure functions.
import { isToken } from '../../plugin/changes.js';
import { updateDestinations } from '../rules/destinations.js';
import { digestFilter } from '../rules/filter.js';
import { startingOver } from '../rules/identity.js';
import { withoutExecutionIds, withoutPluginState } from '../rules/restore.js';
import type { AuditProgress, StreamState } from '../schema.js';
import type { Disclosure } from '../store/disclosure.js';

/** The state with the plugin state left out, so that a run refuses to go on from it. */
export function lackingPluginState(state: StreamState): StreamState {
  return { ...withoutPluginState(state), lacksPluginState: true };
}

/** The state from which the next run does the work of the unfinished plans from its beginning. */
export function restartingPlans(state: StreamState): StreamState {
  if (state.plans.length === 0) return state;
  if (state.plans.some(({ kind }) => kind === 'first' || kind === 'full')) return startingOver(state);
  // The plugin state has counted a part of the rows that will be read again.
  return { ...(state.hasPluginState ? lackingPluginState(state) : state), plans: [] };
}

/** An unfinished pass starts again, so all of its work is due again. */
function withoutPlaces({ pass, ...audit }: AuditProgress): AuditProgress {
  const pacedUntil = Math.min(audit.pacedUntil, pass?.startedAt ?? Infinity);
  return { ...audit, pacedUntil, ranges: undefined, droppedKeys: undefined };
}

function withoutPositions(state: StreamState): StreamState {
  const rest = updateDestinations(restartingPlans(state), ({ audit }) => ({
    audit: audit && withoutPlaces(audit),
  }));
  // A token's data can hold the key of the last changed document. A change stream can also resume from the time alone.
  return isToken(rest.watermark)
    ? { ...rest, watermark: { $token: { time: rest.watermark.$token.time } } }
    : rest;
}

function withoutCursorValues(state: StreamState): StreamState {
  const { watermark, identity } = state;
  const rest = updateDestinations(state, () => ({ refilledAt: undefined }));
  return {
    ...(watermark === null || isToken(watermark) ? rest : startingOver(rest)),
    identity: identity && { ...identity, initial: null },
  };
}

/** A hidden value can be guessed from the hash of its document, by someone who can read the other values in the table. */
function withoutDocumentHashes(state: StreamState): StreamState {
  return updateDestinations(state, ({ audit }) => ({ audit: audit && { ...audit, stepSamples: undefined } }));
}

/** The state as the copy may hold it. Running from it loses nothing, and at worst reads more. */
export function publicState(state: StreamState, disclosure: Disclosure): StreamState {
  const { identity } = state;
  // A filter is the user's own text, and may quote a hidden value or a credential.
  let shown: StreamState = {
    ...withoutExecutionIds(state),
    isFromCopy: true,
    identity: identity && { ...identity, filter: digestFilter(identity.filter) },
  };
  if (!disclosure.showsPositions) shown = withoutPositions(shown);
  if (!disclosure.deliversCursor) shown = withoutCursorValues(shown);
  return disclosure.showsAllValues ? shown : withoutDocumentHashes(shown);
}
