import { setTimeout as sleep } from 'node:timers/promises';
import { hold } from '../../test/support/clickhouse-faults.js';
import { startClickHouseProxy } from '../../test/support/clickhouse-proxy.js';
import { sync } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, dropTable } from '../table.js';

/** A first load whose inserts get no answer for a while. A reader that ran ahead would show in the memory. */
export async function stall(rig: Rig, { size, stallSeconds, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);

  const results = await interleave(repeats, {
    async sync() {
      const proxy = await startClickHouseProxy(rig.clickhouse.url);
      const held = hold();
      const stalled = proxy.fromInsert(1, held).reached();
      const [sample] = await Promise.all([
        sync(rig, dataset, proxy.url),
        stalled.then(() => sleep(stallSeconds * 1000)).then(held.release),
      ]).finally(proxy.stop);
      await checkRowCount(rig, dataset);
      await dropTable(rig);
      return sample;
    },
  });

  printResults(`A writer that stalls for ${stallSeconds} s: ${count(size)} orders`, results);
  printMemoryTarget(results.sync!);
}
