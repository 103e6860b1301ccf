// Random bits that depend only on a seed, a column and a row, so that any row can be generated on its own.
import { createHash } from 'node:crypto';

/** Each call gives 32 further bits. */
export type Bits = () => number;

/** Scrambles 32 bits. No two inputs give the same output, and each input bit flips about half of the output bits. */
function mix(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return (word ^ (word >>> 16)) >>> 0;
}

export function bitsByRow(seed: number, column: string): (row: number) => Bits {
  const key = createHash('sha256').update(`${seed}/${column}`).digest().readUInt32LE();
  return (row) => {
    let draws = 0;
    return () => mix(mix(row ^ mix(key + draws++)) + key + Math.floor(row / 2 ** 32));
  };
}

/** From `low` to `high`, both included. */
export function between(low: bigint, high: bigint, bits: Bits): bigint {
  const span = high - low + 1n;
  // 32 extra bits make the bias of the remainder too small to notice.
  let value = BigInt(bits());
  for (let left = span; left > 0n; left >>= 32n) value = (value << 32n) | BigInt(bits());
  return low + (value % span);
}
