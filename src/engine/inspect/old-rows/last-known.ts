// Finds what the state knows of the rows that a destination holds. Commands edit the state and leave the rows alone,
// so the history is asked too.
import type { Endpoint } from '../../../plugin/reader.js';
import type { StateReader, StreamKey } from '../../../plugin/state/store.js';
import { isSameEndpoint } from '../../../state/rules/endpoints.js';
import type { DestinationRecord, StreamState } from '../../../state/schema.js';
import { isCommand, type LoadedState, parseRevision } from '../../../state/store/revisions.js';

/** The last state that knew a destination, and what is known of its rows. */
export interface Earlier {
  state: StreamState;
  known: DestinationRecord;
}

/** The state of the last run, if `state rollback` has replaced it since. */
async function undoneState(store: StateReader, key: StreamKey): Promise<StreamState | undefined> {
  const [newest] = await store.revisions(key, 1);
  if (!newest || !isCommand(newest)) return undefined;
  const revisions = await store.revisions(key);
  const replacement = revisions.find(({ reason }) => reason !== 'set' && reason !== 'reset');
  const lastRun = revisions.find((revision) => !isCommand(revision));
  return replacement?.reason === 'rollback' && lastRun ? parseRevision(lastRun) : undefined;
}

export async function earlierOf(
  store: StateReader,
  { key, state: saved }: LoadedState,
  endpoint: Endpoint,
): Promise<Earlier | undefined> {
  const find = (state: StreamState | undefined): Earlier | undefined => {
    const known = state?.destinations.find((each) => isSameEndpoint(each.endpoint, endpoint));
    return state && known && { state, known };
  };
  const earlier =
    find(saved) ??
    (await store.revisions(key)).map((revision) => find(parseRevision(revision))).find(Boolean);
  const undone = earlier && find(await undoneState(store, key))?.known;
  if (!undone) return earlier;
  // The saved plan is not the load that this purge began, so that load must begin again.
  const { purge } = undone;
  return {
    ...earlier,
    known: { ...undone, purge: purge && !purge.isLoaded ? { rules: purge.rules } : purge },
  };
}
