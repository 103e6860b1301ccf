export type Random = ReturnType<typeof seededRandom>;

/** SplitMix32. Neighbouring seeds give unrelated numbers, so a document's index can be its seed. */
export function seededRandom(seed: number) {
  let state = seed;

  /** A whole number from 0 up to, but without, `limit`. */
  function below(limit: number) {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return Math.floor((((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32) * limit);
  }

  return { below, pick: <T>(choices: readonly T[]) => choices[below(choices.length)]! };
}
