import { deserialize, type Document, serialize } from 'bson';
import type { CursorValue } from './cursor.js';
import type { Json } from './json.js';

export interface BatchMarks {
  /** Where to resume once this batch is acknowledged. Opaque to all but the reader. */
  position?: Json;
  /** Set by a reader that has now read everything in its slice up to this cursor value. */
  reached?: CursorValue;
  /** Orders reads: of two states of one document, the one with the greater version wins. Set by the engine. */
  version?: bigint;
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
    /** 1 for each row that is to be deleted, which need hold no more than its key. Absent if there is none. */
    readonly deleted?: Uint8Array,
  ) {}

  /** From objects, or from documents that are BSON already. */
  static from(rows: readonly (Document | Uint8Array)[], marks?: BatchMarks): Batch {
    const documents = rows.map((row) => (row instanceof Uint8Array ? row : serialize(row)));
    const offsets = new Uint32Array(documents.length);
    for (let i = 1; i < documents.length; i++) offsets[i] = offsets[i - 1]! + documents[i - 1]!.length;
    return new Batch(Buffer.concat(documents), offsets, marks);
  }

  get length(): number {
    return this.offsets.length;
  }

  /** One document's BSON, sharing the batch's memory. */
  document(row: number): Buffer {
    const start = this.offsets[row]!;
    return this.bytes.subarray(start, start + this.bytes.readInt32LE(start));
  }

  /** The documents as objects whose values keep their BSON types, so that `Batch.from` restores them. */
  *rows(): IterableIterator<Document> {
    for (let row = 0; row < this.length; row++) {
      yield deserialize(this.document(row), { promoteValues: false, bsonRegExp: true });
    }
  }

  /** Some of the rows, with the same marks and memory. */
  select(rows: ArrayLike<number>): Batch {
    const { bytes, offsets, marks, deleted } = this;
    const chosen = Uint32Array.from(rows, (row) => offsets[row]!);
    return new Batch(bytes, chosen, marks, deleted && Uint8Array.from(rows, (row) => deleted[row]!));
  }

  /** The same rows, with those that pass `test` flagged as deleted too. */
  deleting(test: (row: number) => boolean): Batch {
    const flags = new Uint8Array(this.length).map((_, row) => Number(this.deleted?.[row] === 1 || test(row)));
    return new Batch(this.bytes, this.offsets, this.marks, flags.includes(1) ? flags : undefined);
  }

  split(): { kept: Batch; deleted: Batch } {
    if (!this.deleted) return { kept: this, deleted: this.select([]) };
    const rows: [number[], number[]] = [[], []];
    this.deleted.forEach((flag, row) => rows[flag]!.push(row));
    return { kept: this.select(rows[0]), deleted: this.select(rows[1]) };
  }

  marked(marks: BatchMarks): Batch {
    return new Batch(this.bytes, this.offsets, { ...this.marks, ...marks }, this.deleted);
  }
}
