import assert from 'node:assert/strict';
import { CLI } from '../../scripts/node-process.js';
import { writeSyncJob } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave, measureNode } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checksum, dropTable, settleTable, TABLE } from '../table.js';

/** A load, then comparisons of what it made, then the repair of one changed value. */
export async function verify(rig: Rig, { size, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  let file = '';
  const compare = async (expected: object, ...flags: string[]) => {
    const { sample, stdout } = await measureNode(rig, [CLI, 'verify', file, '--json', ...flags]);
    const { compared, missing, different, extra, repaired } = JSON.parse(stdout);
    const clean = { compared: size, missing: 0, different: 0, extra: 0, repaired: 0 };
    assert.deepEqual({ compared, missing, different, extra, repaired }, { ...clean, ...expected });
    return sample;
  };

  const results = await interleave(repeats, {
    async load() {
      await dropTable(rig);
      file = await writeSyncJob(rig, dataset);
      const { sample } = await measureNode(rig, [CLI, 'run', file]);
      await settleTable(rig);
      return sample;
    },
    verify: () => compare({}),
    'verify --keys': () => compare({}, '--keys'),
    async 'verify --repair'() {
      const sound = await checksum(rig, dataset.shape);
      const [row] = await rig.sql(`SELECT _id FROM ${TABLE} ORDER BY _id LIMIT 1 OFFSET ${size >> 1}`);
      await rig.sql(
        `ALTER TABLE ${TABLE} UPDATE quantity = quantity + 1 WHERE _id = '${row!._id}' SETTINGS mutations_sync = 2`,
      );
      const sample = await compare({ different: 1, repaired: 1 }, '--repair');
      assert.equal(await checksum(rig, dataset.shape), sound, 'The repair did not restore the table.');
      return sample;
    },
  });
  await dropTable(rig);

  printResults(`Verifying ${count(size)} orders`, results);
  printTarget('Time of verify over that of a load', results.verify!.wall / results.load!.wall, { atMost: 2 });
  printMemoryTarget(results.verify!);
}
