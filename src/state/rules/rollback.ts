// The rollback rules: to which earlier state `sync state rollback` returns.
import { isDeepStrictEqual } from 'node:util';
import type { Revision } from '../../plugin/state/store.js';
import { EMPTY_STATE, type StreamState } from '../schema.js';
import { isCommand, parseRevision } from '../store/revisions.js';
import { withoutLoadCycle } from './load-cycle.js';
import { withoutCleanStop, withoutPluginState } from './restore.js';

/** An old load cycle must not come back: its postSql has run since, and a later preSql may have erased its rows. */
function restorable(revision: Revision): StreamState | undefined {
  const state = parseRevision(revision);
  return state && withoutCleanStop(withoutPluginState(withoutLoadCycle(state)));
}

/** The stream's state as it was at the job's revision `number`. `revisions` are newest first. */
export function stateAt(revisions: readonly Revision[], number: number): StreamState {
  const intact = revisions.filter((each) => each.number <= number).map(restorable);
  return intact.find((state) => state !== undefined) ?? { ...EMPTY_STATE, partlyLoaded: true };
}

/** The last state that is no checkpoint and differs from the newest. Undoing an idle run would change nothing. */
function beforeLastRun([newest, ...older]: readonly Revision[]): StreamState | undefined {
  const progress = (state: StreamState | undefined): unknown => [state?.watermark, state?.plans];
  return older
    .filter((revision) => revision.reason !== 'progress')
    .map(restorable)
    .find((state) => state && newest && !isDeepStrictEqual(progress(state), progress(parseRevision(newest))));
}

/**
 * For each stream's revisions, returns the state to go back to, or undefined to leave the stream alone. If the job's
 * last change was a command, that command is undone in the streams that it touched. Otherwise each stream goes back
 * to before the last run that changed it.
 */
export function undoLastChange(histories: readonly (readonly Revision[])[]): (StreamState | undefined)[] {
  const [last] = histories.flatMap(([newest]) => newest ?? []).sort((a, b) => b.number - a.number);
  if (!last || !isCommand(last)) return histories.map(beforeLastRun);
  // The revisions of one commit share their time.
  return histories.map(([newest, ...older]) =>
    newest?.time === last.time && newest.reason === last.reason ? stateAt(older, last.number) : undefined,
  );
}
