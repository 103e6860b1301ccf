import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { CLI } from '../../scripts/node-process.js';
import { writeSyncJob } from '../contenders/sync.js';
import { openDataset } from '../dataset.js';
import { interleave, measureNode } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checksum, settleTable, TABLE } from '../table.js';

/** The test server's default database is not Atomic. */
const DATABASE = 'rebuild';
const REBUILT = `${DATABASE}.${TABLE}`;

/** A first load, and then a rebuild that gives its table another order. */
export async function rebuild(rig: Rig, { size, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  let file = '';
  const lockTimes: number[] = [];

  const results = await interleave(repeats, {
    async load() {
      await rig.sql(`DROP DATABASE IF EXISTS ${DATABASE} SYNC`);
      file = await writeSyncJob(rig, dataset, { writer: { database: DATABASE } });
      const { sample } = await measureNode(rig, [CLI, 'run', file]);
      await settleTable(rig, REBUILT);
      return sample;
    },
    async rebuild() {
      const before = await checksum(rig, dataset.shape, REBUILT);
      const job = JSON.parse(await readFile(file, 'utf8'));
      await writeFile(file, JSON.stringify({ ...job, writer: { ...job.writer, orderBy: ['status'] } }));
      const { sample, stdout } = await measureNode(rig, [CLI, 'rebuild', file, '--keep', '0s', '--json']);
      const { tables, lockSeconds } = JSON.parse(stdout);
      assert.deepEqual(tables[0].counts, { loaded: size, verified: size, carried: 0 });
      assert.equal(await checksum(rig, dataset.shape, REBUILT), before, 'The new table has other values.');
      lockTimes.push(lockSeconds);
      return sample;
    },
  });
  await rig.sql(`DROP DATABASE IF EXISTS ${DATABASE} SYNC`);

  printResults(`Rebuilding ${count(size)} orders`, results);
  console.log(`The job's lock was held for at most ${Math.max(...lockTimes).toFixed(1)} s.`);
  printTarget('Time of a rebuild over that of a load', results.rebuild!.wall / results.load!.wall, {
    atMost: 2.5,
  });
}
