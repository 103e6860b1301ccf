import { noTimes } from '../engine/runtime/result.js';
import { noCounts } from '../plugin/state/collector.js';
import type { Amounts, Tally } from './protocol.js';

type Tree = number | { [name: string]: Tree };

export const NO_TALLY: Tally = {
  batches: 0,
  notes: 0,
  amounts: { counts: noCounts(), deleted: 0, steps: {}, writers: {}, converted: {}, times: noTimes() },
};

function combined(a: Tree | undefined, b: Tree, sign: number): Tree {
  if (typeof b === 'number') return ((a as number | undefined) ?? 0) + sign * b;
  const sums = new Map(Object.entries((a ?? {}) as Record<string, Tree>));
  for (const [name, each] of Object.entries(b)) sums.set(name, combined(sums.get(name), each, sign));
  return Object.fromEntries(sums);
}

/** `a + sign * b`, figure by figure. */
export function addAmounts(a: Amounts, b: Amounts, sign: 1 | -1 = 1): Amounts {
  return combined(a as unknown as Tree, b as unknown as Tree, sign) as unknown as Amounts;
}
