import { closeSync, readSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import type { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import { openUnlinkedFile } from '../../plugin/helpers/unlinked-file.js';
import { DIGEST_BYTES } from '../../plugin/read-back.js';

const MIN_BLOCK_BYTES = 8 * 1024;

interface Bucket {
  block: Buffer;
  used: number;
  /** The position and size of each block in the file. */
  saved: [number, number][];
}

/** Stores digests, each with an optional BSON key after it. They are divided by key hash into buckets that each fit in memory. */
export class Spill {
  private readonly buckets: Bucket[];
  private readonly maxBlockBytes: number;
  private file: number | undefined;
  private size = 0;

  /** All the buckets together hold `memory` bytes. The rest goes to a temporary file. */
  constructor(buckets: number, memory: number) {
    this.maxBlockBytes = Math.max(MIN_BLOCK_BYTES, Math.floor(memory / buckets));
    this.buckets = Array.from({ length: buckets }, () => ({
      block: Buffer.alloc(0),
      used: 0,
      saved: [],
    }));
  }

  add(digests: Buffer, keys?: Batch): void {
    for (let at = 0, row = 0; at < digests.length; at += DIGEST_BYTES, row++) {
      const bucket = this.buckets[digests.readUInt32LE(at + 4) % this.buckets.length]!;
      const keyAt = keys ? keys.offsets[row]! : 0;
      const keySize = keys ? keys.bytes.readInt32LE(keyAt) : 0;
      if (bucket.used + DIGEST_BYTES + keySize > bucket.block.length)
        this.makeRoom(bucket, DIGEST_BYTES + keySize);
      // For so few bytes, a loop is faster than a call of `copy`.
      const { block } = bucket;
      let to = bucket.used;
      for (let i = 0; i < DIGEST_BYTES; i++) block[to++] = digests[at + i]!;
      for (let i = 0; i < keySize; i++) block[to++] = keys!.bytes[keyAt + i]!;
      bucket.used = to;
    }
  }

  /** Returns one bucket's records, in the order in which they were added. */
  read(index: number): Buffer {
    const { block, used, saved } = this.buckets[index]!;
    const records = Buffer.allocUnsafe(saved.reduce((sum, [, size]) => sum + size, used));
    let at = 0;
    for (const [position, size] of saved) at += readSync(this.file!, records, at, size, position);
    block.copy(records, at, 0, used);
    return records;
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  /** Makes room for a record of `size` bytes. A block grows until it has its share of the memory. */
  private makeRoom(bucket: Bucket, size: number): void {
    if (bucket.used + size > this.maxBlockBytes) this.flush(bucket);
    const needed = bucket.used + size;
    if (needed <= bucket.block.length) return;
    const grown = Buffer.allocUnsafe(Math.max(needed, Math.min(this.maxBlockBytes, 4 * needed)));
    bucket.block.copy(grown, 0, 0, bucket.used);
    bucket.block = grown;
  }

  private flush(bucket: Bucket): void {
    try {
      writeFileSync((this.file ??= openUnlinkedFile()), bucket.block.subarray(0, bucket.used));
    } catch (error) {
      const message = `Cannot keep the comparison in ${tmpdir()}: ${(error as Error).message}.`;
      const fix = 'It needs about 55 bytes for each document. TMPDIR names another folder.';
      throw new SyncError('permanent', message, { fix });
    }
    bucket.saved.push([this.size, bucket.used]);
    this.size += bucket.used;
    bucket.used = 0;
  }
}
