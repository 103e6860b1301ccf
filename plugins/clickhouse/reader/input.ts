/** Thrown when the bytes end within a value. That happens at the end of every chunk, so one object is reused. */
export const INCOMPLETE = new Error('the reply ends within a row');

/** Reads the numbers and bytes of a RowBinary reply in order. */
export class Input {
  at = 0;

  constructor(readonly bytes: Buffer) {}

  /** Skips `size` bytes, and returns where they start. */
  take(size: number): number {
    if (this.at + size > this.bytes.length) throw INCOMPLETE;
    this.at += size;
    return this.at - size;
  }

  slice(size: number): Buffer {
    return this.bytes.subarray(this.take(size), this.at);
  }

  /** Reads the length of a string or a list. Each item takes at least a byte, so enough bytes must be left. */
  count(): number {
    let value = 0;
    for (let factor = 1, byte = 0x80; byte & 0x80; factor *= 128) {
      byte = this.bytes[this.take(1)]!;
      value += (byte & 0x7f) * factor;
    }
    if (!(value <= this.bytes.length - this.at)) throw INCOMPLETE;
    return value;
  }

  /** `size` is at most 4. */
  integer(size: number, signed: boolean): number {
    return signed
      ? this.bytes.readIntLE(this.take(size), size)
      : this.bytes.readUIntLE(this.take(size), size);
  }

  bigInteger(size: number, signed: boolean): bigint {
    if (size < 8) return BigInt(this.integer(size, signed));
    const start = this.take(size);
    let value = 0n;
    for (let at = start + size - 8; at >= start; at -= 8)
      value = (value << 64n) | this.bytes.readBigUInt64LE(at);
    return signed ? BigInt.asIntN(8 * size, value) : value;
  }
}
