import assert from 'node:assert/strict';
import { changeOrders, spread } from '../../scripts/sample/orders.js';
import { newSyncJob } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { dropTable, settleTable } from '../table.js';

/** The same number of changes, in a small and in a large collection. */
export async function changes(rig: Rig, options: Options) {
  const results = await interleave(options.repeats, {
    small: await loaded(rig, 'small', options.size, options.changes),
    large: await loaded(rig, 'large', options.largeSize, options.changes),
  });
  await Promise.all([dropTable(rig, 'small'), dropTable(rig, 'large')]);

  printResults(
    `${count(options.changes)} changes among ${count(options.size)} and ${count(options.largeSize)} orders`,
    results,
  );
  printTarget(
    'Time in the large collection over that in the small',
    results.large!.wall / results.small!.wall,
    { atMost: 1.2 },
  );
}

/** Does the first load. The function that it returns makes changes, and measures the run that copies them. */
async function loaded(rig: Rig, table: string, size: number, changes: number) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const run = await newSyncJob(rig, dataset, { table });
  await run();
  await settleTable(rig, table);

  return async () => {
    await changeOrders(dataset.collection, spread(changes, size), 'delivered');
    // Or mongod would write the changed pages out during the run, and there are more of those in a large collection.
    await rig.mongo.db('admin').command({ fsync: 1 });
    const { sample, written } = await run();
    assert.equal(written, changes, `A run wrote ${written} rows for ${changes} changes.`);
    return sample;
  };
}
