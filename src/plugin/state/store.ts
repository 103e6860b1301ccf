import type { Fingerprints, Reject } from './collector.js';
import type { Json } from '../helpers/json.js';

export interface StreamKey {
  job: string;
  /** The reader's node in the job. */
  node: string;
  stream: string;
}

/** `progress` is a plan or a checkpoint, `run` a finished plan. The others are an operator's commands. */
export type RevisionReason = 'progress' | 'run' | 'set' | 'reset' | 'rollback' | 'import';

export interface Revision {
  /** Counts up across all of a job's streams. */
  number: number;
  /** The same for all revisions of one commit. */
  time: number;
  reason: RevisionReason;
  /** Undefined if the revision fails its checksum. */
  state: Json | undefined;
}

/** A `new` reject counts against the error limit. A finished plan makes it `tolerated`, an operator `dismissed`. */
export type RejectStatus = 'new' | 'tolerated' | 'dismissed';

export interface RejectSummary extends Omit<Reject, 'document'> {
  status: RejectStatus;
  run: number | null;
  time: number;
}

export type StoredReject = RejectSummary & Reject;

/** A value in a node's plugin state. With neither `json` nor `bytes`, it removes its key. */
export interface PluginStateEntry {
  /** Empty for the engine's own entries. */
  node: string;
  key: string;
  json?: string;
  /** Base64. */
  bytes?: string;
  /** In epoch milliseconds. */
  expires?: number;
}

/** One stream's part of a commit. */
export interface StreamCommit {
  key: StreamKey;
  /** The stream's newest revision, or null for none. The commit fails if the store has a different one. */
  replaces: number | null;
  reason: RevisionReason;
  state: Json;
  /** For a revision that another host has made: its time, and its number, which must be above all of the job's. */
  original?: Pick<Revision, 'number' | 'time'>;
  /** Each replaces the stored reject with its key. An import has more than fit in memory, so read them one by one. */
  rejects?: Iterable<StoredReject>;
  /** The keys of rejects to delete. */
  resolved?: string[];
  /** Whether the `new` rejects become `tolerated`. */
  tolerate?: boolean;
  /** Every commit drops the saved fingerprints, and then saves these. */
  fingerprints?: Fingerprints;
  /** Whether the earlier `progress` revisions are deleted, because their positions hold keys that a step hides. */
  dropsCheckpoints?: boolean;
  /** An earlier revision of the stream that is deleted, because this one records the same run more fully. */
  supersedes?: number;
  /** Whether the stream's plugin state is deleted first. */
  clearsPluginState?: boolean;
  /** The commit fails if a node's state grows beyond `maxBytes`. It deletes the state of nodes outside `owners`. */
  pluginState?: { entries: Iterable<PluginStateEntry>; maxBytes?: number; owners?: string[] };
}

export interface RunRecord {
  id: number;
  job: string;
  startedAt: number;
  /** Null while the run goes on. It stays null if the process died. */
  summary: Json;
}

export interface LockHolder {
  pid: number;
  host: string;
  since: number;
}

/** The right to change one job's state. Every method fails once another process has taken the lock over. */
export interface Lease {
  readonly holder: LockHolder;
  /** Applies all changes in one durable transaction, and returns their revision numbers. */
  commit(changes: StreamCommit[]): Promise<number[]>;
  /** Resolves once the copy of the state has those of these streams' commits that a run must not act on before. */
  awaitCopy?: (keys: StreamKey[]) => Promise<void>;
  /**
   * Resolves once nothing that was deleted or replaced is left in the store's files, or in the copy of the state. Returns
   * the places that it may not change, each as a noun phrase.
   */
  eraseTraces?: (stop: AbortSignal) => Promise<string[]>;
  /** Deletes all that is saved of a stream, its history included. */
  remove(key: StreamKey): Promise<void>;
  /** Saves and returns a generation that is at least `floor`, and above every one before. */
  nextGeneration(key: StreamKey, floor: number): Promise<number>;
  /** Marks the given rejects, or all of the stream's, as dismissed. Returns how many that changed. */
  dismiss(key: StreamKey, rejectKeys?: string[]): Promise<number>;
  /**
   * Keeps all changes that `work` makes, or none if it throws. Calls may be nested. Nothing else in this process may use
   * the store meanwhile, and other processes cannot write to it, so `work` must end soon.
   */
  transaction<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Returns the run's number, or null if no history is kept. */
  startRun(startedAt: number): Promise<number | null>;
  finishRun(id: number, summary: Json): Promise<void>;
  release(): Promise<void>;
}

/** A job's small values outside its revisions, such as a pause. */
export interface JobValues {
  /** Null if there is none of that name. */
  jobValue(job: string, name: string): Promise<Json>;
  /** Atomic across processes, and needs no lock. `change` must be pure. If it returns null, the value is removed. */
  updateJobValue(job: string, name: string, change: (value: Json) => Json): Promise<void>;
}

/** The only methods of a store through which anything is changed. */
export interface StateWriter extends JobValues {
  /**
   * Throws a `busy` error while another process holds the job. A dead holder's lock is free at once, and
   * a frozen one's after `timeout` milliseconds.
   */
  lock(job: string, timeout: number): Promise<Lease>;
}

export interface StateReader extends Pick<JobValues, 'jobValue'> {
  /** Where the state is, to show to the user. */
  readonly location: string;
  holder(job: string): Promise<LockHolder | undefined>;
  jobs(): Promise<string[]>;
  streams(job: string): Promise<StreamKey[]>;
  /** Newest first. */
  revisions(key: StreamKey, limit?: number): Promise<Revision[]>;
  generation(key: StreamKey): Promise<number | undefined>;
  /** The fingerprints that were saved with the stream's newest revision, if they are intact. */
  fingerprints(key: StreamKey): Promise<Fingerprints | undefined>;
  /** The entries of a stream's plugin state that have not expired: all, or those that `only` names. */
  pluginState(key: StreamKey, only?: { node: string; keys: readonly string[] }): Promise<PluginStateEntry[]>;
  /** The entries that had not expired at `time`, one by one. Nothing may be written until the loop over them has ended. */
  eachPluginStateEntry(key: StreamKey, time: number): AsyncIterable<PluginStateEntry>;
  /** `read` sees the state of one moment, whatever other processes commit. It must write nothing. */
  snapshot<Result>(read: () => Promise<Result>): Promise<Result>;
  /** Oldest first. */
  rejects(key: StreamKey): Promise<RejectSummary[]>;
  /** The same as `rejects`, with only a few of them in memory at a time. */
  eachReject(key: StreamKey): AsyncIterable<RejectSummary>;
  /** For callers that poll: a stream may hold too many rejects to load each time. */
  rejectCounts(key: StreamKey): Promise<Record<RejectStatus, number>>;
  /** The newest rejects that are not dismissed. */
  recentRejects(key: StreamKey, limit: number): Promise<RejectSummary[]>;
  /** Base64 of a stored reject's BSON. */
  rejectedDocument(key: StreamKey, rejectKey: string): Promise<string | undefined>;
  /** Newest first. */
  runs(job: string, limit: number): Promise<RunRecord[]>;
}

export interface StateStore extends StateReader, StateWriter {
  close(): Promise<void>;
}

export interface StorePlugin {
  kind: 'store';
  /** Without `create`, a store that does not exist reads as empty and is not made. */
  open(location: string, options: { create: boolean }): Promise<StateStore>;
}
