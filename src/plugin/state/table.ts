/** One row of a job's copy of its state. The engine alone knows what its kinds, names and values mean. */
export interface StateRow {
  kind: string;
  name: string;
  /** Up to 128 bits. Of the rows with one kind and name, only the one with the greatest version counts. */
  version: bigint;
  value: string;
  /** A time in epoch milliseconds, to be stored where the user's own queries can read it. */
  syncedThrough?: number;
}

export interface StoredStateRow extends Omit<StateRow, 'syncedThrough'> {
  /** The milliseconds since it was written, by the server's own clock. */
  age: number;
}

export interface OtherJobRow extends StoredStateRow {
  job: string;
  /** The `id` of the `StateTable` that wrote it. */
  copyId: string;
  /** The statement with which a user removes that whole copy. */
  removal: string;
}

/**
 * A place beside a writer's destinations, in which one job keeps a copy of its state. Each method throws a `refused`
 * error if the login lacks a right for it, and that error's `fix` names the rights.
 */
export interface StateTable {
  /** Where it is, to show to the user. */
  readonly location: string;
  /** It differs between any two copies of one job's state, also if they have the same `location`. */
  readonly id: string;
  /** Returns the rows of these kinds as they are at one moment. It must see every write that has resolved. */
  read(kinds: readonly string[]): Promise<StoredStateRow[]>;
  /** Returns the rows of one kind that other jobs keep in the same place: all, or those with this name. */
  readOtherJobs(kind: string, name?: string): Promise<OtherJobRow[]>;
  /** Stores all of the rows or none, and creates the table if there is none. It must be safe to repeat. */
  write(rows: readonly StateRow[]): Promise<void>;
  /** Removes this copy's replaced rows of these kinds from the disk. Returns false, and does nothing, if the login may not. */
  removeReplaced?: (kinds: readonly string[], stop: AbortSignal) => Promise<boolean>;
  /** Changes nothing, and throws if `write` would be refused. */
  checkRights(): Promise<void>;
}
