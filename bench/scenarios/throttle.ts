import { newSyncJob } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, dropTable } from '../table.js';

const SECONDS = 15;

/** A first load under a limit that should stretch it to a known time, over several channels. */
export async function throttle(rig: Rig, { size, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const [stats] = await dataset.collection.aggregate([{ $collStats: { storageStats: {} } }]).toArray();
  const limited = (speed: object) => async () => {
    // The audit's reads count against the limit too, and would add to the known time.
    const settings = { speed, channels: 4, audit: false };
    const { sample } = await (await newSyncJob(rig, dataset, { settings }))();
    await checkRowCount(rig, dataset);
    await dropTable(rig);
    return sample;
  };
  const results = await interleave(repeats, {
    records: limited({ records: Math.round(size / SECONDS) }),
    bytes: limited({ bytes: Math.round(stats!.storageStats.size / SECONDS) }),
  });

  printResults(`Limits that allow ${count(size)} orders in ${SECONDS} s`, results);
  for (const [name, { wall }] of Object.entries(results)) {
    printTarget(`Percent off the limit on ${name}`, 100 * Math.abs(SECONDS / wall - 1), { atMost: 10 });
  }
}
