import { calculateObjectSize, deserialize, type Document, serialize, setInternalBufferSize } from 'bson';
import type { CursorValue } from './cursor.js';
import type { Diagnosis } from './safety/diagnosis.js';
import type { Json } from './helpers/json.js';

/** The BSON library writes into a buffer of 17 MiB, and silently cuts off what does not fit. */
const SCRATCH_BYTES = 16 * 1024 * 1024;

/** A row that its reader could not make a document of. It is rejected. */
export interface Unreadable {
  /** Identifies the row, for example by its file, line and text. No two rows may have the same document. */
  document: Document;
  field: string | null;
  /** May quote values, like the `reason` of a `Rejection`. */
  reason: string;
  diagnosis?: Diagnosis;
}

export interface BatchMarks {
  /** Where to resume once this batch is acknowledged. Only the reader knows what it means. */
  position?: Json;
  /** Set if resuming at `position` reads some rows again, such as ties. A stateful task saves no such position. */
  repeats?: boolean;
  /** The rows that were left out of this batch. */
  unreadable?: Unreadable[];
  /** Set by a reader that has now read everything in its slice up to this cursor value. */
  reached?: CursorValue;
  /** The engine sets this. Of two states of one document, the one with the greater version was read later, and wins. */
  version?: bigint;
  /** The engine sets this on deletions whose keys may never have had a row. Such a key must leave no tombstone. */
  onlyIfStored?: boolean;
  /** The engine sets this: when the reader gave the batch, in epoch milliseconds. */
  readAt?: number;
}

/** What the source says of the last change of each row's document. A value is NaN where it says nothing. */
export interface SourceChanges {
  /** When the change was made, in epoch milliseconds. */
  times: Float64Array;
  /** Two reads of a document have the same revision unless it has changed in between. Revisions have no order. */
  revisions: Float64Array;
}

/** The changes of some rows, in the given order. */
export function selectChanges({ times, revisions }: SourceChanges, rows: ArrayLike<number>): SourceChanges {
  const chosen = { times: new Float64Array(rows.length), revisions: new Float64Array(rows.length) };
  for (let index = 0; index < rows.length; index++) {
    chosen.times[index] = times[rows[index]!]!;
    chosen.revisions[index] = revisions[rows[index]!]!;
  }
  return chosen;
}

/**
 * BSON documents in one buffer: the only data format between plugins. Other bytes may lie between them,
 * so a server's reply needs no copy. A key appears at most once, since all rows share one version.
 */
export class Batch {
  constructor(
    readonly bytes: Buffer,
    /** Where each document starts in `bytes`. */
    readonly offsets: Uint32Array,
    readonly marks: BatchMarks = {},
    /** 1 for each row that is to be deleted. Such a row may hold only its key. Absent if there is no such row. */
    readonly deleted?: Uint8Array,
    /** A reader of a change log sets this. A writer that `keepsHistory` also gets it for a stream with a cursor. */
    readonly changes?: SourceChanges,
  ) {}

  /** From objects, or from documents that are BSON already. */
  static from(rows: readonly (Document | Uint8Array)[], marks?: BatchMarks): Batch {
    const documents = rows.map((row) => (row instanceof Uint8Array ? row : Batch.encode(row)));
    const offsets = new Uint32Array(documents.length);
    for (let i = 1; i < documents.length; i++) offsets[i] = offsets[i - 1]! + documents[i - 1]!.length;
    return new Batch(Buffer.concat(documents), offsets, marks);
  }

  /** One document's BSON, of any size. */
  static encode(document: Document): Uint8Array {
    try {
      const bytes = serialize(document);
      if (bytes.length < SCRATCH_BYTES) return bytes;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
    setInternalBufferSize(calculateObjectSize(document) + 1);
    return serialize(document);
  }

  get length(): number {
    return this.offsets.length;
  }

  /** One document's BSON, sharing the batch's memory. */
  document(row: number): Buffer {
    const start = this.offsets[row]!;
    return this.bytes.subarray(start, start + this.bytes.readInt32LE(start));
  }

  /** A document as an object whose values keep their BSON types, so that `Batch.from` restores it. */
  row(row: number): Document {
    return deserialize(this.document(row), { promoteValues: false, bsonRegExp: true });
  }

  *rows(): IterableIterator<Document> {
    for (let row = 0; row < this.length; row++) yield this.row(row);
  }

  /** Some of the rows, with the same marks and memory. */
  select(rows: ArrayLike<number>): Batch {
    const { bytes, offsets, marks, deleted, changes } = this;
    const chosen = Uint32Array.from(rows, (row) => offsets[row]!);
    const flags = deleted && Uint8Array.from(rows, (row) => deleted[row]!);
    return new Batch(bytes, chosen, marks, flags, changes && selectChanges(changes, rows));
  }

  /** The same rows, with those that pass `test` flagged as deleted too. */
  deleting(test: (row: number) => boolean): Batch {
    const flags = new Uint8Array(this.length).map((_, row) => Number(this.deleted?.[row] === 1 || test(row)));
    return new Batch(
      this.bytes,
      this.offsets,
      this.marks,
      flags.includes(1) ? flags : undefined,
      this.changes,
    );
  }

  split(): { kept: Batch; deleted: Batch } {
    if (!this.deleted) return { kept: this, deleted: this.select([]) };
    const rows: [number[], number[]] = [[], []];
    this.deleted.forEach((flag, row) => rows[flag]!.push(row));
    return { kept: this.select(rows[0]), deleted: this.select(rows[1]) };
  }

  marked(marks: BatchMarks): Batch {
    return new Batch(this.bytes, this.offsets, { ...this.marks, ...marks }, this.deleted, this.changes);
  }

  withChanges(changes: SourceChanges | undefined): Batch {
    return new Batch(this.bytes, this.offsets, this.marks, this.deleted, changes);
  }
}
