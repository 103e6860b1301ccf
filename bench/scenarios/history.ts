import assert from 'node:assert/strict';
import { newSyncJob } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';

const DATABASE = 'history';

/** A first load of each shape, without a history and with one. */
export async function history(rig: Rig, { shapes, size, repeats }: Options) {
  for (const shape of shapes) {
    const dataset = await openDataset(rig, SHAPES[shape], size);
    const turnOf = (hasHistory: boolean) => async () => {
      const writer = { database: DATABASE, table: 'orders', history: hasHistory };
      const { sample, written } = await (await newSyncJob(rig, dataset, { writer }))();
      assert.equal(written, size);
      if (hasHistory) {
        const [states] = await rig.sql(
          `SELECT count() AS rows, count(_valid_to) AS ended FROM ${DATABASE}.orders_history`,
        );
        assert.deepEqual(states, { rows: size, ended: 0 });
      }
      await rig.sql(`DROP DATABASE ${DATABASE} SYNC`);
      return sample;
    };
    const results = await interleave(repeats, { plain: turnOf(false), history: turnOf(true) });

    printResults(`First load with a history: ${count(size)} documents, ${shape}`, results);
    printTarget('Times the plain load', results.history!.wall / results.plain!.wall, { atMost: 1.5 });
  }
}
