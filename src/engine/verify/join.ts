import { DIGEST_BYTES } from '../../plugin/read-back.js';

/** A key whose two sides did not agree when they were scanned. */
export interface Suspect {
  keyHash: bigint;
  /** Absent if the scan of the source did not meet it. */
  source?: { key: Buffer; valueHash: bigint };
}

const SEEN = 1;
const DOUBLED = 2;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** An open-addressed index into a bucket of digests. A Map of bigints would take most of a comparison's time. */
class Rows {
  readonly view: DataView;
  readonly flags: Uint8Array;
  /** A row's number plus one. */
  private readonly slots: Uint32Array;

  constructor(digests: Buffer) {
    this.view = viewOf(digests);
    this.flags = new Uint8Array(digests.length / DIGEST_BYTES);
    this.slots = new Uint32Array(2 ** Math.ceil(Math.log2(2 * this.flags.length + 1)));
    for (let row = 0; row < this.flags.length; row++) {
      const slot = this.slotOf(this.view, row * DIGEST_BYTES);
      const first = this.slots[slot]! - 1;
      if (first < 0) this.slots[slot] = row + 1;
      else [this.flags[first], this.flags[row]] = [DOUBLED, SEEN];
    }
  }

  /** The first row with the key hash at `at`, or -1. */
  find(view: DataView, at: number): number {
    return this.slots[this.slotOf(view, at)]! - 1;
  }

  /** Whether a row has the same hash as `view`, `offset` bytes into their digests. */
  agrees(row: number, view: DataView, at: number, offset: number): boolean {
    const own = row * DIGEST_BYTES + offset;
    return (
      this.view.getInt32(own) === view.getInt32(at + offset) &&
      this.view.getInt32(own + 4) === view.getInt32(at + offset + 4)
    );
  }

  private slotOf(view: DataView, at: number): number {
    const mask = this.slots.length - 1;
    let slot = view.getInt32(at, true) & mask;
    while (this.slots[slot] !== 0 && !this.agrees(this.slots[slot]! - 1, view, at, 0))
      slot = (slot + 1) & mask;
    return slot;
  }
}

/** Compares one bucket of each side. `documents` are digests with keys, and may name a key more than once. */
export function suspectsIn(documents: Buffer, digests: Buffer, keysOnly: boolean): Suspect[] {
  const rows = new Rows(digests);
  const view = viewOf(documents);
  const suspects = new Map<bigint, Suspect>();
  for (let at = 0, end; at < documents.length; at = end) {
    end = at + DIGEST_BYTES + view.getInt32(at + DIGEST_BYTES, true);
    const row = rows.find(view, at);
    if (row >= 0) {
      rows.flags[row]! |= SEEN;
      if (keysOnly || (rows.flags[row] === SEEN && rows.agrees(row, view, at, 8))) continue;
    }
    const keyHash = view.getBigUint64(at, true);
    // A copy, since a view would keep the whole bucket in memory.
    const key = Buffer.from(documents.subarray(at + DIGEST_BYTES, end));
    suspects.set(keyHash, { keyHash, source: { key, valueHash: view.getBigUint64(at + 8, true) } });
  }
  rows.flags.forEach((flags, row) => {
    if (flags & SEEN) return;
    const keyHash = rows.view.getBigUint64(row * DIGEST_BYTES, true);
    suspects.set(keyHash, { keyHash });
  });
  return [...suspects.values()];
}
