// How a destination removes rows for good, so that their values leave its disk too.
import type { Batch } from '../batch.js';
import type { Problem } from '../errors.js';

/** The places beside a table that hold its values too: its history, and the tables of its rebuilds. */
export interface Copies {
  /** Whether they have any of this stream's rows. */
  hasRows(): Promise<boolean>;
  /** Like `Purger.obstacle`. */
  obstacle(): Promise<string | undefined>;
  /** Removes this stream's rows, or those below a version, and drops the table of an unfinished rebuild. */
  remove(stop: AbortSignal, below?: bigint): Promise<void>;
}

/**
 * Removes the rows that one stream wrote before it is loaded again, and leaves all other rows. It must be safe to
 * repeat. Removing them `after` the load is better where versions allow it, since the table then never is empty.
 */
export type Purger = (
  | { when: 'before'; removeAll(stop: AbortSignal): Promise<void> }
  | { when: 'after'; removeBelow(version: bigint, stop: AbortSignal): Promise<void> }
) & {
  /** Set if the rows have no label, so that it removes all. The engine then looks for another job that writes here. */
  takesAllRows?: boolean;
  /** Asked before anything is written. If the removal would fail, as without a grant, it says what the user must do. */
  obstacle?(): Promise<string | undefined>;
};

/** What a destination holds of one key. */
export interface Trace {
  /** Keys with the same id share their rows, as 1 and "1" may. Absent if no table could store the key. */
  id: string | undefined;
  /** Whether it has any row, even a tombstone. */
  isStored: boolean;
  /** Whether it has a row that is no tombstone, also one that queries no longer show. */
  hasValues: boolean;
  /** Whether its newest row is a tombstone below `settledBelow`. It then needs no new one. */
  isSettled: boolean;
}

export interface EraseRequest {
  /** Documents of the key fields, as the writer gets them. */
  keys: Batch;
  /** Rows of this version or above stay. The engine has sent them just before: deletions, or the documents as they are now. */
  below: bigint;
  /** A tombstone below this version need not stop a late insert any more, so it keeps only its key. */
  settledBelow: bigint;
}

export interface DeletionLimits extends Omit<EraseRequest, 'keys'> {
  /** The time at which the version `below` was reached, in epoch milliseconds. */
  before: number;
}

export interface ErasedTable {
  name: string;
  /** `table` is the one in use. A `kept` one was replaced by a rebuild, and an `unfinished` one is dropped whole. */
  role: 'table' | 'history' | 'kept' | 'unfinished';
  /** How many stored rows were removed. It is 0 for a table that was dropped. */
  rows: number;
}

/** What is left after an erasure. */
export interface Remains {
  /** The columns in which tombstones of these keys still hold a value. Those of `placing` are outside the key. */
  tombstones: { key: string[]; placing: string[] };
  /** The places that it knows of and does not change, such as a materialized view. Each is a noun phrase. */
  notReached: string[];
  /** Where values may be left although they should be gone. The engine finishes its work, and then fails. */
  leftovers: Problem[];
}

/** Removes the values of single documents from a destination and its `Copies`. Each method must be safe to repeat. */
export interface Eraser {
  /** Whether a rebuild has begun a table. `erase` would drop that, or change it under the rebuild. */
  hasUnfinishedRebuild: boolean;
  /** Whether it can tell a document's earlier rows from its current one. */
  hasVersions: boolean;
  /** Changes nothing. Returns one trace for each key. */
  findTraces(keys: Batch, settledBelow: bigint): Promise<Trace[]>;
  /**
   * The keys of the documents that were deleted below the version `below`, and of which `erase` would remove something.
   * Each batch is meant for one call of `erase`. It may give several guesses for one row.
   */
  findDeleted(request: DeletionLimits): AsyncIterable<Batch>;
  /** Resolves once it has checked that the rows are gone. Their files may stay until `cleanDisk`. */
  erase(request: EraseRequest, stop: AbortSignal): Promise<ErasedTable[]>;
  /** Resolves once the files of all removed or replaced rows have left the disk. It then says what stays of `keys`. */
  cleanDisk(keys: Batch, stop: AbortSignal): Promise<Remains>;
}

/** The part of a `Destination` that removes rows. */
export interface Removal {
  /** Absent if it cannot remove rows, or cannot tell which are this stream's. */
  purger?: Purger;
  /** The engine clears these if the old rows hold values that the job now hides. They outlive a table that is dropped. */
  copies?: Copies;
  /** Looks at its tables as they are now, and changes nothing. If it cannot erase, as without a grant, it says why. */
  openEraser?: () => Promise<Eraser | Problem>;
}
