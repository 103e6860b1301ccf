import assert from 'node:assert/strict';
import { newestUpdate } from '../../scripts/sample/collection.js';
import { newSyncJob } from '../contenders/sync.js';
import { type Dataset, openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { dropTable, settleTable, TABLE } from '../table.js';

const DEFAULT_LOOKBACK_MS = 120_000;

/** Enough to plan a run and count stray cursor values, and far below any walk of the index. */
const SPARE_KEYS = 100;

async function keysReadSoFar({ mongo }: Rig): Promise<number> {
  return (await mongo.db('admin').command({ serverStatus: 1 })).metrics.queryExecutor.scanned;
}

/** Does the first load. The function that it returns measures a run. */
async function idleRunOf(rig: Rig, dataset: Dataset, table: string, settings: object) {
  const run = await newSyncJob(rig, dataset, { table, settings });
  await run();
  await settleTable(rig, table);

  return async () => {
    const before = await keysReadSoFar(rig);
    const { sample, written } = await run();
    assert.equal(written, 0, 'An idle run wrote rows.');
    return { ...sample, keysRead: (await keysReadSoFar(rig)) - before };
  };
}

/** A run that finds nothing new. */
export async function idle(rig: Rig, { size, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const results = await interleave(repeats, {
    sync: await idleRunOf(rig, dataset, TABLE, {}),
    // The audit walks the index of `_id`, so the keys that the cursor costs can only be counted without it.
    unaudited: await idleRunOf(rig, dataset, 'unaudited', { audit: false }),
  });
  await Promise.all([dropTable(rig), dropTable(rig, 'unaudited')]);

  const overlapStart = new Date((await newestUpdate(dataset.collection)) - DEFAULT_LOOKBACK_MS);
  const overlap = await dataset.collection.countDocuments({ updateDate: { $gte: overlapStart } });

  printResults(`A run with nothing new: ${count(size)} orders`, results);
  printTarget('Seconds for the whole process', results.sync!.wall, { atMost: 0.7 });
  printTarget(
    `Index keys read beyond the overlap of ${overlap}, unaudited`,
    results.unaudited!.keysRead! - overlap,
    {
      atMost: SPARE_KEYS,
    },
  );
}
