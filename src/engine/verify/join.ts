import { DIGEST_BYTES } from '../../plugin/read-back.js';

/** A key whose two sides did not agree when they were scanned. */
export interface Candidate {
  keyHash: bigint;
  /** Absent if the scan did not find the key in the source. */
  source?: { key: Buffer; valueHash: bigint };
  /** The source's key, if it is known in another way. Without either, it is worked out from the stored row. */
  knownKey?: Buffer;
}

/** The flags of a row. One that is never `SEEN` becomes a candidate, and so does one whose key has several rows. */
const SEEN = 1;
const DUPLICATED = 2;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export function keyHashesIn(digests: Buffer): BigUint64Array {
  return new BigUint64Array(digests.length / DIGEST_BYTES).map((_, row) =>
    digests.readBigUInt64LE(row * DIGEST_BYTES),
  );
}

/** An open-addressed index into a bucket of digests. A Map of bigints would take most of a comparison's time. */
class RowIndex {
  readonly view: DataView;
  readonly flags: Uint8Array;
  /** Each slot holds a row's number plus one, or 0 if it is free. */
  private readonly slots: Uint32Array;

  constructor(digests: Buffer) {
    this.view = viewOf(digests);
    this.flags = new Uint8Array(digests.length / DIGEST_BYTES);
    this.slots = new Uint32Array(2 ** Math.ceil(Math.log2(2 * this.flags.length + 1)));
    for (let row = 0; row < this.flags.length; row++) {
      const slot = this.findSlot(this.view, row * DIGEST_BYTES);
      const first = this.slots[slot]! - 1;
      if (first < 0) this.slots[slot] = row + 1;
      else [this.flags[first], this.flags[row]] = [DUPLICATED, SEEN];
    }
  }

  /** Returns the first row that has the key hash at `at` in `view`, or -1. */
  find(view: DataView, at: number): number {
    return this.slots[this.findSlot(view, at)]! - 1;
  }

  /** Compares a row's digest with the one at `at` in `view`. `offset` is 0 for the key hash, and 8 for the value hash. */
  hasSameHash(row: number, view: DataView, at: number, offset: number): boolean {
    const own = row * DIGEST_BYTES + offset;
    return (
      this.view.getInt32(own) === view.getInt32(at + offset) &&
      this.view.getInt32(own + 4) === view.getInt32(at + offset + 4)
    );
  }

  private findSlot(view: DataView, at: number): number {
    const mask = this.slots.length - 1;
    let slot = view.getInt32(at, true) & mask;
    while (this.slots[slot] !== 0 && !this.hasSameHash(this.slots[slot]! - 1, view, at, 0))
      slot = (slot + 1) & mask;
    return slot;
  }
}

/** Compares one bucket of each side. In `documents` each digest is followed by its key, and a key may be repeated. */
export function findCandidates(documents: Buffer, digests: Buffer, keysOnly: boolean): Candidate[] {
  const rows = new RowIndex(digests);
  const view = viewOf(documents);
  const candidates = new Map<bigint, Candidate>();
  for (let at = 0, end; at < documents.length; at = end) {
    end = at + DIGEST_BYTES + view.getInt32(at + DIGEST_BYTES, true);
    const row = rows.find(view, at);
    if (row >= 0) {
      rows.flags[row]! |= SEEN;
      if (keysOnly || (rows.flags[row] === SEEN && rows.hasSameHash(row, view, at, 8))) continue;
    }
    const keyHash = view.getBigUint64(at, true);
    // The key is copied, since a view would keep the whole bucket in memory.
    const key = Buffer.from(documents.subarray(at + DIGEST_BYTES, end));
    candidates.set(keyHash, { keyHash, source: { key, valueHash: view.getBigUint64(at + 8, true) } });
  }
  rows.flags.forEach((flags, row) => {
    if (flags & SEEN) return;
    const keyHash = rows.view.getBigUint64(row * DIGEST_BYTES, true);
    candidates.set(keyHash, { keyHash });
  });
  return [...candidates.values()];
}
