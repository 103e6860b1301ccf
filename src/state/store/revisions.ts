import { SyncError } from '../../plugin/errors.js';
import { isChosen, labelOf, type StreamChoice, unknownName } from '../../plugin/state/label.js';
import type {
  StreamCommit,
  Lease,
  Revision,
  RevisionReason,
  StateStore,
  StreamKey,
} from '../../plugin/state/store.js';
import { EMPTY_STATE, forgetting, type StreamState, streamStateSchema, withoutTickets } from '../schema.js';

/** A stream's state as loaded, and the revision that the next commit must replace. */
export interface LoadedState {
  key: StreamKey;
  head: number | null;
  state: StreamState;
  /** Set when the newest revision could not be read. */
  damage?: string;
}

/** An operator's change to one stream. */
export interface Edit {
  before: LoadedState;
  after: StreamState;
}

export function stateOf(revision: Revision): StreamState | undefined {
  return streamStateSchema.safeParse(revision.state).data;
}

export function isCommand({ reason }: Revision): boolean {
  return reason !== 'progress' && reason !== 'run';
}

/** Falls back to the newest intact revision. Unless a command is lost with it, that only makes a run read more. */
export async function loadStream(store: StateStore, key: StreamKey): Promise<LoadedState> {
  const [newest] = await store.revisions(key, 1);
  if (!newest) return { key, head: null, state: EMPTY_STATE };
  const head = newest.number;
  const state = stateOf(newest);
  if (state) return { key, head, state: isCommand(newest) ? withoutTickets(state) : state };

  const damaged = `Revision ${head} of the state of ${labelOf(key)} is damaged`;
  let undone = '';
  for (const revision of await store.revisions(key)) {
    const earlier = stateOf(revision);
    if (earlier)
      return {
        key,
        head,
        state: forgetting(withoutTickets(earlier)),
        damage: `${damaged}; falling back to revision ${revision.number}.${undone}`,
      };
    if (isCommand(revision))
      undone ||= ` That undoes a \`sync state ${revision.reason}\`: give that command again.`;
  }
  const lost = { ...EMPTY_STATE, partlyLoaded: true };
  return {
    key,
    head,
    state: lost,
    damage: `${damaged}, and so is every one before; falling back to no watermark.`,
  };
}

/** The job's streams that have state, or just the chosen ones. */
export async function loadStreams(
  store: StateStore,
  job: string,
  stream?: StreamChoice,
): Promise<LoadedState[]> {
  const keys = await store.streams(job);
  const chosen = keys.filter((key) => isChosen(key, stream));
  const unknown = unknownName(keys, stream);
  if (unknown !== undefined && keys.length > 0) {
    const known = keys.map(labelOf).join(', ');
    throw SyncError.refused(
      `Job ${job} has no state for a stream named ${unknown}.`,
      `Its streams are: ${known}.`,
    );
  }
  return Promise.all(chosen.map((key) => loadStream(store, key)));
}

export function changeTo(
  { key, head }: Pick<LoadedState, 'key' | 'head'>,
  reason: RevisionReason,
  state: StreamState,
): StreamCommit {
  return { key, replaces: head, reason, state, clearsPluginState: !state.remembers };
}

/** Commits one stream's changes one after another, each naming the revision before it. */
export class Ledger {
  private head: Promise<number | null>;

  constructor(
    private readonly lease: Lease,
    private readonly key: StreamKey,
    head: number | null,
  ) {
    this.head = Promise.resolve(head);
  }

  /** After one commit fails all later ones do, since they would save positions without its rejects. */
  async commit(
    reason: RevisionReason,
    state: StreamState,
    extras: Pick<
      StreamCommit,
      | 'rejects'
      | 'resolved'
      | 'tolerate'
      | 'fingerprints'
      | 'dropsCheckpoints'
      | 'clearsPluginState'
      | 'pluginState'
    > = {},
  ): Promise<void> {
    this.head = this.head.then(async (head) => {
      const [number] = await this.lease.commit([
        { ...changeTo({ key: this.key, head }, reason, state), ...extras },
      ]);
      return number!;
    });
    await this.head;
  }
}
