/**
 * A 64-bit hash, held as two 32-bit halves so that hashing makes no object. Each half mixes in every word with
 * constants of its own, and the halves are crossed at each step. Saved fingerprints and history tables hold such
 * hashes, so it must not change.
 */
export class Hash {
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
