// Finds what the state knows about the rows of a destination. The `state` commands edit the state and leave the rows
// alone, so older revisions are searched too.
import type { Endpoint } from '../../../plugin/reader.js';
import type { StateReader, StreamKey } from '../../../plugin/state/store.js';
import { isSameEndpoint } from '../../../state/rules/endpoints.js';
import type { DestinationRecord, StreamState } from '../../../state/schema.js';
import { isCommand, type LoadedState, parseRevision } from '../../../state/store/revisions.js';

/** The last state that knew a destination, and the record that describes its rows. */
export interface LastKnown {
  state: StreamState;
  record: DestinationRecord;
}

/** The state of the last run, if `state rollback` has replaced it since. */
async function loadRolledBackState(store: StateReader, key: StreamKey): Promise<StreamState | undefined> {
  const [newest] = await store.revisions(key, 1);
  if (!newest || !isCommand(newest)) return undefined;
  const revisions = await store.revisions(key);
  const replacement = revisions.find(({ reason }) => reason !== 'set' && reason !== 'reset');
  const lastRun = revisions.find((revision) => !isCommand(revision));
  return replacement?.reason === 'rollback' && lastRun ? parseRevision(lastRun) : undefined;
}

export async function findLastKnown(
  store: StateReader,
  { key, state: saved }: LoadedState,
  endpoint: Endpoint,
): Promise<LastKnown | undefined> {
  const recordIn = (state: StreamState | undefined): DestinationRecord | undefined =>
    state?.destinations.find((each) => isSameEndpoint(each.endpoint, endpoint));
  const state = recordIn(saved) ? saved : (await store.revisions(key)).map(parseRevision).find(recordIn);
  if (!state) return undefined;

  // A rollback does not change the rows, so the record from before it still describes them.
  const record = recordIn(await loadRolledBackState(store, key));
  if (!record) return { state, record: recordIn(state)! };
  // The saved plan is not the load that this purge began, so that load must begin again.
  const { purge } = record;
  return { state, record: { ...record, purge: purge && !purge.isLoaded ? { rules: purge.rules } : purge } };
}
