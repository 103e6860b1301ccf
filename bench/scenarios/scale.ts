import { sync } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, dropTable } from '../table.js';

/** A first load of a small and of a large collection. */
export async function scale(rig: Rig, { size, largeSize, repeats }: Options) {
  const results = await interleave(repeats, {
    small: await firstLoadOf(rig, size),
    large: await firstLoadOf(rig, largeSize),
  });

  printResults(`First load of ${count(size)} and of ${count(largeSize)} orders`, results);
  printTarget('Time of the large over the small', results.large!.wall / results.small!.wall, {
    atMost: (1.1 * largeSize) / size,
  });
  printMemoryTarget(results.large!);
}

async function firstLoadOf(rig: Rig, size: number) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  return async () => {
    const sample = await sync(rig, dataset);
    await checkRowCount(rig, dataset);
    await dropTable(rig);
    return sample;
  };
}
