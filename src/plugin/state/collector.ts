import type { Batch } from '../batch.js';
import type { CursorType, CursorValue } from '../cursor.js';
import type { Json } from '../helpers/json.js';

/** A document that could not be written. */
export interface Reject {
  /** Base64 of a BSON document of its key fields. */
  key: string;
  /** Base64 of its BSON, as read. Empty if it was read on another machine. */
  document: string;
  /** A hash of the fields that are written, to tell whether it has changed. Empty for a row that was unreadable. */
  digest: string;
  field: string | null;
  /** May quote the document's values, so only `sync rejects list` may show it. */
  reason: string;
  /** Says the same as `reason`, without values. Null for a reject that an earlier release stored. */
  summary: string | null;
}

/** A row that a step or a writer rejected, with the texts that its `Reject` gets. */
export type RejectedRow = Pick<Reject, 'field' | 'reason' | 'summary'> & { row: number };

/** Base64 of pairs of 64-bit hashes: a document's key, then its content, or 0 for "forget this key". */
export type Fingerprints = string;

export interface CollectRequest {
  key: string[];
  /** The top-level fields that are written and the cursor's, or absent for all. Changes to other fields are ignored. */
  fields?: string[];
  cursor?: {
    field: string;
    type: CursorType;
    bound?: CursorValue;
    /** Where the next run's window starts: documents from here on get a fingerprint. */
    overlap?: CursorValue;
  };
  /** The documents that are known to be in the destination in their present state. */
  delivered?: Fingerprints;
  /** For a stateful task: the documents that its nodes have already processed in their present state. */
  processed?: Fingerprints;
  /** The keys of the stored rejects. */
  rejectedKeys: string[];
}

export interface Counts {
  read: number;
  written: number;
  unchanged: number;
  filtered: number;
  rejected: number;
  bytes: number;
}

/** What became safe to save since the last time. It covers an unbroken run of acknowledged batches. */
export interface Collected {
  position?: Json;
  /** Whether resuming at `position` reads some rows again. */
  repeats?: boolean;
  /** The highest cursor value that is not above the bound. */
  highest?: CursorValue;
  counts: Counts;
  rejects: Reject[];
  /** The keys of rejects whose document has now landed. */
  resolved: string[];
  fingerprints?: Fingerprints;
  /** The same for the request's `processed`. */
  processed?: Fingerprints;
}

/** A batch that was seen and not yet acknowledged. */
export interface PendingBatch {
  /** The rows that need sending. */
  batch: Batch;
  /** Whether a row is among the request's `processed`. */
  isRepeat(row: number): boolean;
  /** Whether an earlier state of a row was rejected. */
  wasRejected(row: number): boolean;
  /**
   * Call once every writer has stored its part of `batch`, even if that is empty. `left` counts the rows that no
   * writer got. Returns the progress that is now safe to save.
   */
  acknowledge(rejections: readonly RejectedRow[], left?: Pick<Counts, 'filtered' | 'unchanged'>): Collected[];
}

/** Sees each of a task's batches in the order read, and holds its progress back until it is acknowledged. */
export interface StateCollector {
  see(batch: Batch): PendingBatch;
  /** The rows that a run whose window starts at `overlap` would send. */
  due(batch: Batch): Batch;
  /** The `digest` that a reject of this document would have. */
  digest(document: Buffer): string;
}

/** A stream's fingerprints during a run. */
export interface FingerprintMap {
  /** Whether some were left out for lack of room. */
  readonly overflowed: boolean;
  merge(fingerprints: Fingerprints): void;
  /** Drops the keys that `fingerprints` names. */
  forget(fingerprints: Fingerprints): void;
  toString(): Fingerprints;
}

export interface CollectorPlugin {
  kind: 'collector';
  open(request: CollectRequest): StateCollector;
  fingerprints(initial?: Fingerprints): FingerprintMap;
  /** Entries that make a `FingerprintMap` forget these keys, which are base64 of BSON documents of the `key` fields. */
  removalsFor(keys: readonly string[], key: readonly string[]): Fingerprints;
  /** Documents of just the key fields, as rejects carry them. */
  keysOf(batch: Batch, key: readonly string[]): Batch;
  /** Each document's value of the cursor, or undefined if it has none of this type. A date comes as its `rank`. */
  cursorsOf(batch: Batch, field: string, type: CursorType): (CursorValue | number | undefined)[];
}

export function noCounts(): Counts {
  return { read: 0, written: 0, unchanged: 0, filtered: 0, rejected: 0, bytes: 0 };
}

/** Adds each of `amounts` to the same name in `totals`. */
export function addTo<Totals extends object>(totals: Totals, amounts: Partial<Totals>): Totals {
  const sums = totals as Record<string, number>;
  for (const [name, amount] of Object.entries(amounts as Record<string, number>)) {
    sums[name] = (sums[name] ?? 0) + amount;
  }
  return totals;
}
