import fc from 'fast-check';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { openDatabase } from '../../../../plugins/sqlite-state/database.js';
import { testFolder } from '../../../support/folder.js';
import { TakenOverStore } from './engine.js';

/** Calls `play` with seeded histories, each with a new store. `play` may replace `Date.now` and `performance.now`. */
export async function forEachHistory<History>(
  histories: fc.Arbitrary<History>,
  runs: number,
  play: (history: History, store: TakenOverStore, newStore: () => Promise<TakenOverStore>) => Promise<void>,
) {
  const clocks = [Date.now, performance.now] as const;
  onTestFinished(() => void ([Date.now, performance.now] = clocks));
  // A crash here only abandons a run, whose timers would tick on through every later test file.
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  // A state file that does not exist, and is not to be created, is held in memory.
  const absent = join(testFolder(), 'sync.db');

  const property = fc.asyncProperty(histories, async (history) => {
    const stores: TakenOverStore[] = [];
    const newStore = async () =>
      stores[stores.push(new TakenOverStore(await openDatabase(absent, false))) - 1]!;
    await play(history, await newStore(), newStore);
    vi.clearAllTimers();
    for (const store of stores) await store.close();
  });
  const seed = Number(process.env.MODEL_SEED ?? 1);
  const numRuns = Number(process.env.MODEL_RUNS ?? runs);
  await fc.assert(property, { seed, numRuns, includeErrorInReport: true });
}
