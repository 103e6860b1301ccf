// What a writer needs in order to keep the earlier states of documents. Its sinks get the times in `Batch.changes`.
import type { Endpoint } from '../reader.js';

/** What the engine knows about the rows that a destination has, and those that it will get. */
export interface HistoryFacts {
  /** Changes when the reader and the steps would make another document of the same source document. */
  stepsFor(destination: Endpoint): string;
  /** Whether the last run wrote there with these steps and with this `Destination.mapping`. */
  hadMapping(destination: Endpoint, mapping: string): boolean;
  /** Whether the last run kept a history there. If not, the destination may have changes that its history lacks. */
  hadHistory(destination: Endpoint): boolean;
}

/** The part of a `Destination` that keeps a history. */
export interface KeepsHistory {
  keepsHistory?: boolean;
  /**
   * Called after each complete load. It ends the states of the documents that have lost their rows without a deletion,
   * as when a table was emptied and loaded again. It must be safe to repeat.
   */
  finishHistory?(): Promise<void>;
  /** Called after a rebuild's swap, so that the history need not wait for the next run to follow the new table. */
  alignHistory?(): Promise<void>;
}
