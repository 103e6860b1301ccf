import assert from 'node:assert/strict';
import { CONTENDERS } from '../contenders/index.js';
import { openDataset } from '../dataset.js';
import { interleave, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, checksum, dropTable } from '../table.js';

/** A first load of each shape, by each contender. */
export async function load(rig: Rig, { shapes, size, contenders, repeats }: Options) {
  for (const shape of shapes) {
    const dataset = await openDataset(rig, SHAPES[shape], size);
    let agreed: string | undefined;

    const turnOf = (name: keyof typeof CONTENDERS) => async () => {
      const sample = await CONTENDERS[name](rig, dataset);
      await checkRowCount(rig, dataset);
      const sum = await checksum(rig, dataset.shape);
      assert.equal(sum, (agreed ??= sum), `The table of ${name} differs from that of ${contenders[0]}.`);
      await dropTable(rig);
      return sample;
    };
    const results = await interleave(
      repeats,
      Object.fromEntries(contenders.map((name) => [name, turnOf(name)])),
    );

    printResults(`First load: ${count(size)} documents, ${shape}`, results);
    console.log(`- Every table has the checksum ${agreed}`);
    printTargets(results, shape === 'orders');
  }
}

function printTargets({ sync, mongodb, driver, floor }: Record<string, Sample>, isOrders: boolean) {
  if (!sync) return;
  if (mongodb)
    printTarget('Times as fast as mongodb()', mongodb.wall / sync.wall, { atLeast: isOrders ? 2.5 : 2 });
  if (!isOrders) return;
  if (driver) printTarget('Times as fast as the driver script', driver.wall / sync.wall, { atLeast: 8 });
  if (floor) printTarget('Times the floor', sync.wall / floor.wall, { atMost: 1.5 });
  printMemoryTarget(sync);
}
