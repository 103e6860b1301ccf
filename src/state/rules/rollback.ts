import { isDeepStrictEqual } from 'node:util';
import type { Revision } from '../../plugin/state/store.js';
import { EMPTY_STATE, type StreamState } from '../schema.js';
import { isCommand, parseRevision } from '../store/revisions.js';
import { withoutLoadCycle } from './load-cycle.js';
import { withoutCleanStop, withoutPluginState } from './restore.js';

/** An old round must not come back: its postSql has run since, and a later preSql may have erased its rows. */
function restorable(revision: Revision): StreamState | undefined {
  const state = parseRevision(revision);
  return state && withoutCleanStop(withoutPluginState(withoutLoadCycle(state)));
}

/** The stream's state as it was at the job's revision `number`. `revisions` are newest first. */
export function stateAt(revisions: readonly Revision[], number: number): StreamState {
  const intact = revisions.filter((each) => each.number <= number).map(restorable);
  return intact.find((state) => state !== undefined) ?? { ...EMPTY_STATE, partlyLoaded: true };
}

/** Undoing an idle run would change nothing, so this is the last settled state that differs from the newest. */
function beforeLastRun([newest, ...older]: readonly Revision[]): StreamState | undefined {
  const gist = (state: StreamState | undefined): unknown => [state?.watermark, state?.plans];
  return older
    .filter((revision) => revision.reason !== 'progress')
    .map(restorable)
    .find((state) => state && newest && !isDeepStrictEqual(gist(state), gist(parseRevision(newest))));
}

/**
 * For each stream's history, the state to return to, or undefined to leave it. If the job's last change was a
 * command, exactly that is undone, in the streams that it touched. Otherwise the last run that moved each is.
 */
export function undoLastChange(histories: readonly (readonly Revision[])[]): (StreamState | undefined)[] {
  const [last] = histories.flatMap(([newest]) => newest ?? []).sort((a, b) => b.number - a.number);
  if (!last || !isCommand(last)) return histories.map(beforeLastRun);
  // The revisions of one commit share their time.
  return histories.map(([newest, ...older]) =>
    newest?.time === last.time && newest.reason === last.reason ? stateAt(older, last.number) : undefined,
  );
}
