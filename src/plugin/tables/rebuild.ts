// How a writer builds a table anew beside the one in use, and then swaps the two.
import type { Batch } from '../batch.js';
import type { Finding } from '../errors.js';

export interface RebuildRequest {
  /** Changes whenever the job would fill the table in another way. An unfinished rebuild then starts again. */
  jobDigest: string;
  /** Whether the new table is the one that the last rebuild has replaced. */
  isUndo: boolean;
  /** For how many milliseconds the old table is kept after the swap. */
  keepFor: number;
}

/** The bytes that a rebuild still needs on a disk, and the bytes that are free there. */
export interface DiskSpace {
  /** Names the disk for the user. Tables that share a disk must give the same name. */
  disk: string;
  needed: number;
  free: number;
}

export interface OldTableSurvey {
  greatestVersion: bigint;
  /** It changes whenever a row is written. */
  checksum: string;
}

/** The old table, as it is left after a swap. */
export interface KeptTable {
  name: string;
  /** When it is dropped, in epoch milliseconds. */
  until: number;
}

/**
 * The rebuild of one table. The engine calls the methods in the order in which they are listed, and loads the new table
 * through an inspection with `isRebuilding`. Each method must be safe to repeat, also after a lost reply.
 *
 * A row of the old table is "ahead" if the new table has no row for its key with that version or a greater one.
 */
export interface Rebuild {
  /** How far an earlier attempt has come. `unwanted` is an unfinished rebuild that an undo only has to discard. */
  stage: 'new' | 'begun' | 'swapped' | 'unwanted';
  /** The definitions of both tables, with one column or clause on each line. */
  definitions: { before: string[]; after: string[] };
  findings: Finding[];
  space?: DiskSpace;
  /** The rules whose findings about the old table do not hold the rebuild back, since the new table is checked too. */
  solvedRules: readonly string[];

  /** Removes what an unfinished rebuild has left, unless it can go on. Returns the `instance` of the new table. */
  begin(): Promise<string>;
  surveyOldTable(): Promise<OldTableSurvey>;
  /** Gives the new table the columns that only the old one has, and tells whether any row up to that version is ahead. */
  compareRows(upTo: bigint): Promise<boolean>;
  /** Copies those rows, of all streams, and returns their number. It throws if a value would change or be lost. */
  carryOver(upTo: bigint): Promise<number>;
  /** Gives the new table the old one's place in one step. The old one then takes no more rows. */
  swap(): Promise<void>;
  /** Ends the rebuild, so that the next one starts from the beginning. Returns nothing if the old table is gone. */
  finish(): Promise<KeptTable | undefined>;
  /** Gives the rebuild up before its swap. */
  discard(): Promise<void>;
}

/** The part of a `Destination` that takes part in rebuilds. */
export interface Rebuilding {
  /** Changes nothing. If the table is none that can be rebuilt, it returns a sentence that says why. */
  planRebuild?(request: RebuildRequest): Promise<Rebuild | string>;
  /** The `instance` of each table that a rebuild has replaced with this one. */
  formerInstances?: readonly string[];
  /**
   * On the new table of a rebuild: the keys of this stream's rows that are ahead, up to that version. It may give
   * several guesses for one row, since a stored key does not tell its type.
   */
  keysAhead?: (upTo: bigint) => AsyncIterable<Batch>;
}
