// A fingerprint is the hash of a document's key, together with the hash of its content. Each run reads an overlap with
// the run before it, and skips the documents there whose fingerprints have not changed.
import type { FingerprintMap, Fingerprints } from '../../src/plugin/index.js';
import type { Walker } from '../common/bson/view.js';
import type { DocumentHasher } from './hash.js';

export const MAX_FINGERPRINTS = 1_000_000;

/** Words in an entry: two of the key's hash, then two of the document's. */
const ENTRY = 4;

export function encodeEntries(words: Int32Array): Fingerprints {
  return Buffer.from(words.buffer, words.byteOffset, words.byteLength).toString('base64');
}

function decodeEntries(fingerprints: Fingerprints): Int32Array {
  const words = new Int32Array(Buffer.byteLength(fingerprints, 'base64') / 4);
  Buffer.from(words.buffer).write(fingerprints, 'base64');
  return words;
}

/**
 * Maps a key's hash to the hash of the document last sent under it, in one flat array: a Map of a million
 * entries would take several times the memory. Keys that collide share an entry, which is safe, because a
 * document's hash covers its key.
 */
export class FingerprintTable implements FingerprintMap {
  overflowed = false;
  private words = new Int32Array(16 * ENTRY);
  private used = 0;

  constructor(initial?: Fingerprints) {
    if (initial) this.merge(initial);
  }

  get isEmpty(): boolean {
    return this.used === 0;
  }

  has(keyLow: number, keyHigh: number): boolean {
    return this.words[this.slot(keyLow, keyHigh) + 2] !== 0;
  }

  matches(keyLow: number, keyHigh: number, low: number, high: number): boolean {
    const slot = this.slot(keyLow, keyHigh);
    return this.words[slot + 2] === low && this.words[slot + 3] === high;
  }

  /** A `low` of 0 forgets the key. When the table is full, only known keys are updated. */
  set(keyLow: number, keyHigh: number, low: number, high: number): void {
    const { words } = this;
    const slot = this.slot(keyLow, keyHigh);
    if (words[slot] === 0) {
      if (low === 0) return;
      if (this.used === MAX_FINGERPRINTS) {
        this.overflowed = true;
        return;
      }
      this.used++;
    }
    words[slot] = keyLow;
    words[slot + 1] = keyHigh;
    words[slot + 2] = low;
    words[slot + 3] = high;
    if (this.used * 2 * ENTRY > words.length) this.grow();
  }

  merge(fingerprints: Fingerprints): void {
    this.setAll(decodeEntries(fingerprints));
  }

  forget(fingerprints: Fingerprints): void {
    const words = decodeEntries(fingerprints);
    for (let i = 0; i < words.length; i += ENTRY) this.set(words[i]!, words[i + 1]!, 0, 0);
  }

  toString(): Fingerprints {
    const { words } = this;
    const packed = new Int32Array(this.used * ENTRY);
    let length = 0;
    for (let i = 0; i < words.length; i += ENTRY) {
      if (words[i + 2] === 0) continue;
      for (let word = 0; word < ENTRY; word++) packed[length++] = words[i + word]!;
    }
    return encodeEntries(packed.subarray(0, length));
  }

  /** Returns the slot that holds the key, or the free slot where it would go. */
  private slot(keyLow: number, keyHigh: number): number {
    const { words } = this;
    const mask = words.length - 1;
    // The slot depends on the table's size. Entries arrive in the slot order of another table, and would otherwise
    // fill long runs of neighbouring slots.
    let slot = ((Math.imul(keyLow ^ mask, 0x9e3779b1) >>> 7) * ENTRY) & mask;
    while (words[slot] !== 0 && (words[slot] !== keyLow || words[slot + 1] !== keyHigh)) {
      slot = (slot + ENTRY) & mask;
    }
    return slot;
  }

  private setAll(words: Int32Array): void {
    for (let i = 0; i < words.length; i += ENTRY) {
      if (words[i] !== 0) this.set(words[i]!, words[i + 1]!, words[i + 2]!, words[i + 3]!);
    }
  }

  private grow(): void {
    const old = this.words;
    this.words = new Int32Array(old.length * 2);
    this.used = 0;
    this.setAll(old);
  }
}

/** Finds the documents that match a saved fingerprint, and takes the fingerprints for the next run. */
export class ChangeTracker {
  private readonly known: FingerprintTable;

  constructor(
    private readonly hasher: DocumentHasher,
    known: Fingerprints | undefined,
  ) {
    this.known = new FingerprintTable(known);
  }

  /** Adds the document's fingerprint to `entries`, as four words, and returns whether it is unchanged. */
  track(walker: Walker, start: number, inOverlap: boolean, entries: number[]): boolean {
    if (!inOverlap && this.known.isEmpty) return false;
    const { low: keyLow, high: keyHigh } = this.hasher.key(walker, start);
    const isKnown = this.known.has(keyLow, keyHigh);
    if (!isKnown && !inOverlap) return false;

    const { low, high } = this.hasher.content(walker, start);
    const unchanged = isKnown && this.known.matches(keyLow, keyHigh, low, high);
    // Forget the old fingerprint. If the document changes back later in this task, it must be sent again.
    if (!unchanged) this.known.set(keyLow, keyHigh, 0, 0);
    if (inOverlap) entries.push(keyLow, keyHigh, low, high);
    else entries.push(keyLow, keyHigh, 0, 0);
    return unchanged;
  }
}
