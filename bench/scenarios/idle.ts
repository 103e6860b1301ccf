import assert from 'node:assert/strict';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { newestUpdate } from '../../scripts/sample/collection.js';
import { measureRun, writeSyncJob } from '../contenders/sync.js';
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
async function idleRunOf(
  rig: Rig,
  dataset: Dataset,
  table: string,
  settings: object,
  { wipesDisk = false } = {},
) {
  const file = await writeSyncJob(rig, dataset, { table, settings });
  await measureRun(rig, file);
  await settleTable(rig, table);

  return async () => {
    if (wipesDisk) await rm(join(dirname(file), 'state'), { recursive: true });
    const before = await keysReadSoFar(rig);
    const { sample, result } = await measureRun(rig, file);
    assert.equal(result.written + result.audit.repaired + result.audit.deleted, 0, 'An idle run wrote rows.');
    return { ...sample, read: result.read, keysRead: (await keysReadSoFar(rig)) - before };
  };
}

/** A run that finds nothing new. */
export async function idle(rig: Rig, { size, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const results = await interleave(repeats, {
    sync: await idleRunOf(rig, dataset, TABLE, {}),
    emptyDisk: await idleRunOf(rig, dataset, 'empty_disk', {}, { wipesDisk: true }),
    noCopy: await idleRunOf(rig, dataset, 'no_copy', { state: { copy: false } }),
    // The audit walks the index of `_id`, so the keys that the cursor costs can only be counted without it.
    unaudited: await idleRunOf(rig, dataset, 'unaudited', { audit: false }),
  });
  await Promise.all([TABLE, 'empty_disk', 'no_copy', 'unaudited'].map((table) => dropTable(rig, table)));

  const overlapStart = new Date((await newestUpdate(dataset.collection)) - DEFAULT_LOOKBACK_MS);
  const overlap = await dataset.collection.countDocuments({ updateDate: { $gte: overlapStart } });

  printResults(`A run with nothing new: ${count(size)} orders`, results);
  printTarget('Seconds for the whole process', results.sync!.wall, { atMost: 0.7 });
  printTarget('Seconds more on an empty disk', results.emptyDisk!.wall - results.sync!.wall, { atMost: 0.3 });
  printTarget('Documents read on an empty disk beyond the overlap', results.emptyDisk!.read! - overlap, {
    atMost: 0,
  });
  printTarget(
    `Index keys read beyond the overlap of ${overlap}, unaudited`,
    results.unaudited!.keysRead! - overlap,
    {
      atMost: SPARE_KEYS,
    },
  );
}
