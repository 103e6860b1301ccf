// What a plugin gets while it works on one task.
import type { CursorValue } from './cursor.js';
import type { Json } from './helpers/json.js';

export interface RunVariables {
  job: string;
  /** The run's number in the history. Null if it leaves no record. */
  run: number | null;
  /** The plugin's own node. */
  node: string;
  /** The node that read the documents, and its stream. */
  reader: string;
  stream: string;
  /** The task's place in its plan, from 0. */
  task: number;
  /** The plan's kind. `keys` sends single documents again, and `verify` only compares. */
  kind: 'first' | 'incremental' | 'full' | 'backfill' | 'changes' | 'keys' | 'verify';
  /** In epoch milliseconds. It identifies the plan, so it is the same for all its tasks and after a resume. */
  plannedAt: number;
  /** The cursor values that the plan covers. An absent end is open. */
  window: { from?: CursorValue; before?: CursorValue; bound?: CursorValue };
  /** Set after a crash or an outage: the destination may hold rows from beyond the checkpoint. */
  isReplay: boolean;
  /** If set, nothing may be changed. */
  dryRun: boolean;
}

/** JSON, or the bytes of a file. */
export type StateValue = Json | Uint8Array;

/**
 * One node's own values for one stream. They are saved in the same checkpoint as the reader's position, so after a
 * crash they are as they were at that position. What is set while the node opens is saved before the first batch.
 */
export interface PluginState {
  get(key: string): Promise<StateValue | undefined>;
  /** Reads all the keys in one round trip. */
  getMany(keys: readonly string[]): Promise<(StateValue | undefined)[]>;
  /** `ttl` is the milliseconds after which the key is gone. Throws for a value over the size limit. */
  set(key: string, value: StateValue, options?: { ttl?: number }): void;
  delete(key: string): void;
}

/** Small values that all the job's nodes and tasks see. They are saved at once, and never roll back. */
export interface SharedState {
  get(key: string): Promise<Json | undefined>;
  /** Atomic. `change` may be called again, so it must be pure; undefined removes the key. Gives the new value. */
  update(key: string, change: (value: Json | undefined) => Json | undefined): Promise<Json | undefined>;
}

export interface ReadContext {
  run: Readonly<RunVariables>;
  shared: SharedState;
}

export interface TaskContext extends ReadContext {
  /** Only for a node that has said that it is `stateful`. */
  state: PluginState;
}
