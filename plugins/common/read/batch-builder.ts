import { Batch, type BatchMarks, type ReadRequest, type Unreadable } from '../../../src/plugin/index.js';

const BATCH_BYTES = 8 * 1024 * 1024;

/** Collects rows into batches that are bounded in rows and in bytes. */
export class BatchBuilder {
  private readonly mostRows: number;
  private readonly mostBytes: number;
  private documents: Uint8Array[] = [];
  private unreadable: Unreadable[] = [];
  private bytes = 0;

  constructor(batchSize: number, limit?: ReadRequest['batchLimit']) {
    this.mostRows = Math.min(batchSize, limit?.records ?? Infinity);
    this.mostBytes = Math.min(BATCH_BYTES, limit?.bytes ?? Infinity);
  }

  /** How full the batch is: 0 if it is empty, and 1 or more once it has reached a limit. */
  get fill(): number {
    const rows = this.documents.length + this.unreadable.length;
    return Math.max(rows / this.mostRows, this.bytes / this.mostBytes);
  }

  /** `size` is what the row counts towards the limit of bytes. */
  add(row: Uint8Array | Unreadable, size = row instanceof Uint8Array ? row.length : 0): void {
    if (row instanceof Uint8Array) this.documents.push(row);
    else this.unreadable.push(row);
    this.bytes += size;
  }

  /** Returns the rows so far as a batch, and starts the next one. */
  take(marks?: BatchMarks): Batch {
    const { documents, unreadable } = this;
    [this.documents, this.unreadable, this.bytes] = [[], [], 0];
    return Batch.from(documents, { ...marks, ...(unreadable.length > 0 && { unreadable }) });
  }
}
