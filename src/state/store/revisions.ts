// Reads a stream's state from its revisions.
import { SyncError } from '../../plugin/errors.js';
import { isChosen, labelOf, type StreamChoice, unknownName } from '../../plugin/state/label.js';
import type {
  Revision,
  RevisionReason,
  StateReader,
  StreamCommit,
  StreamKey,
} from '../../plugin/state/store.js';
import { withoutExecutionIds, withoutPluginState } from '../rules/restore.js';
import { EMPTY_STATE, storedStateSchema, type StreamState, toStoredState } from '../schema.js';

export interface LoadedState {
  key: StreamKey;
  /** The newest revision, which the next commit must replace. */
  head: number | null;
  state: StreamState;
  /** A warning for the user, if the newest revision could not be read. */
  damage?: string;
}

/** Undefined if the revision is damaged. */
export function parseRevision(revision: Revision): StreamState | undefined {
  return storedStateSchema.safeParse(revision.state).data;
}

/** Whether a `sync state` command made the revision, and not a run. */
export function isCommand({ reason }: Pick<Revision, 'reason'>): boolean {
  return reason !== 'progress' && reason !== 'run';
}

/** If the newest revision is damaged, the newest intact one is used. That only makes the next run read more. */
export async function loadStream(store: StateReader, key: StreamKey): Promise<LoadedState> {
  const [newest] = await store.revisions(key, 1);
  if (!newest) return { key, head: null, state: EMPTY_STATE };
  const head = newest.number;
  const state = parseRevision(newest);
  if (state) return { key, head, state: isCommand(newest) ? withoutExecutionIds(state) : state };

  const damaged = `Revision ${head} of the state of ${labelOf(key)} is damaged`;
  let undone = '';
  for (const revision of await store.revisions(key)) {
    const earlier = parseRevision(revision);
    if (earlier) {
      const damage = `${damaged}; falling back to revision ${revision.number}.${undone}`;
      return { key, head, state: withoutPluginState(withoutExecutionIds(earlier)), damage };
    }
    if (isCommand(revision))
      undone ||= ` That undoes a \`sync state ${revision.reason}\`: give that command again.`;
  }
  const damage = `${damaged}, and so is every one before; falling back to no watermark.`;
  return { key, head, state: { ...EMPTY_STATE, partlyLoaded: true }, damage };
}

/** The job's streams that have state, or just the chosen ones. */
export async function loadStreams(
  store: StateReader,
  job: string,
  choice?: StreamChoice,
): Promise<LoadedState[]> {
  const keys = await store.streams(job);
  const unknown = unknownName(keys, choice);
  if (unknown !== undefined && keys.length > 0) {
    throw SyncError.refused(
      `Job ${job} has no state for a stream named ${unknown}.`,
      `Its streams are: ${keys.map(labelOf).join(', ')}.`,
    );
  }
  return Promise.all(keys.filter((key) => isChosen(key, choice)).map((key) => loadStream(store, key)));
}

/** The commit that replaces a stream's newest revision with `state`. */
export function nextRevision(
  { key, head }: Pick<LoadedState, 'key' | 'head'>,
  reason: RevisionReason,
  state: StreamState,
): StreamCommit {
  return {
    key,
    replaces: head,
    reason,
    state: toStoredState(state),
    clearsPluginState: !state.hasPluginState,
  };
}
