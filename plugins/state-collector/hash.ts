import { BsonView, encodePath, Walker } from '../common/bson/view.js';
import { decodeKey, type KeyFields } from '../common/read/keys.js';

/**
 * A 64-bit hash, held as two 32-bit halves so that hashing makes no object. Each half mixes in every word with
 * constants of its own, and the halves are crossed at each step. Saved fingerprints depend on it: after a change,
 * the next run would send the overlap again.
 */
class Hash {
  low = 0;
  high = 0;

  reset(): this {
    this.low = 0x243f6a88;
    this.high = 0x13198a2e;
    return this;
  }

  add(view: DataView, start: number, end: number): this {
    let at = start;
    for (; at + 4 <= end; at += 4) this.mix(view.getInt32(at, true));
    let tail = 0;
    for (; at < end; at++) tail = (tail << 8) | view.getUint8(at);
    this.mix(tail);
    this.mix(end - start);
    return this;
  }

  /** The low half is never 0, because that means "no entry" in a `FingerprintTable`. */
  finish(): this {
    this.mix(0);
    this.low ||= 1;
    return this;
  }

  private mix(word: number): void {
    let low = Math.imul(this.low ^ word, 0x9e3779b1);
    let high = Math.imul(this.high + word, 0x85ebca77);
    low ^= low >>> 15;
    high ^= high >>> 13;
    low = Math.imul(low + high, 0xc2b2ae3d);
    this.low = low ^ (low >>> 16);
    this.high = (high + ((this.low << 11) | (this.low >>> 21))) | 0;
  }
}

/** Hashes the key and the content of documents. Each call overwrites the `Hash` that the last call returned. */
export class DocumentHasher {
  private readonly hash = new Hash();
  private readonly writtenNames: Buffer[] | undefined;

  /** `writtenFields` are the top-level fields that reach the destination. Undefined means all. */
  constructor(
    private readonly keys: KeyFields,
    writtenFields: readonly string[] | undefined,
  ) {
    this.writtenNames = writtenFields && encodePath(...new Set(writtenFields));
  }

  /** In a stream without a key, the whole document is the key. */
  key(walker: Walker, start: number): Hash {
    const { source } = walker;
    const hash = this.hash.reset();
    if (this.keys.isEmpty) hash.add(source.view, start, source.documentEnd(start));
    for (const path of this.keys.paths) {
      if (walker.find(start, path)) hash.add(source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  /** The same as `key`, for the text of a key. */
  keyText(text: string): Hash {
    return this.key(new Walker(new BsonView(decodeKey(text))), 0);
  }

  /** Covers only the written fields, so it does not matter whether the reader left the others out. */
  content(walker: Walker, start: number): Hash {
    const { source } = walker;
    const hash = this.hash.reset();
    if (!this.writtenNames) return hash.add(source.view, start, source.documentEnd(start)).finish();
    walker.enter(start);
    while (walker.next()) {
      if (this.writtenNames.some((name) => walker.isNamed(name)))
        hash.add(source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  /** The hash of the content in hexadecimal, as a reject stores it. */
  contentDigest(document: Buffer): string {
    const { low, high } = this.content(new Walker(new BsonView(document)), 0);
    return [low, high].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
  }
}
