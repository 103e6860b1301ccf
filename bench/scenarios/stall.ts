import { readFile, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI } from '../../scripts/node-process.js';
import { hold } from '../../test/support/clickhouse-faults.js';
import { startClickHouseProxy } from '../../test/support/clickhouse-proxy.js';
import { sync, writeSyncJob } from '../contenders/sync.js';
import { type Dataset, openDataset } from '../dataset.js';
import { interleave, measureNode, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, dropTable } from '../table.js';

/** A first load whose inserts get no answer for a while. A reader that ran ahead would show in the memory. */
export async function stall(rig: Rig, { size, stallSeconds, repeats }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);

  const stalling = (load: (url: string) => Promise<Sample>) => async () => {
    const proxy = await startClickHouseProxy(rig.clickhouse.url);
    const held = hold();
    const stalled = proxy.fromInsert(1, held).reached();
    const [sample] = await Promise.all([
      load(proxy.url),
      stalled.then(() => sleep(stallSeconds * 1000)).then(held.release),
    ]).finally(proxy.stop);
    await checkRowCount(rig, dataset);
    await dropTable(rig);
    return sample;
  };
  const results = await interleave(repeats, {
    sync: stalling((url) => sync(rig, dataset, url)),
    graph: stalling((url) => withArchive(rig, dataset, url)),
  });

  printResults(`A writer that stalls for ${stallSeconds} s: ${count(size)} orders`, results);
  printMemoryTarget(results.sync!);
}

/** The same load as a graph, with a second writer that does not stall. */
async function withArchive(rig: Rig, dataset: Dataset, url: string) {
  const file = await writeSyncJob(rig, dataset, { url });
  const { reader, writer, ...rest } = JSON.parse(await readFile(file, 'utf8'));
  const archive = { use: 'file', inputs: ['reader'], path: 'archive.jsonl' };
  const nodes = { reader, writer: { ...writer, inputs: ['reader'] }, archive };
  await writeFile(file, JSON.stringify({ nodes, ...rest }));
  const { sample } = await measureNode(rig, [CLI, 'run', file]);
  await rm(dirname(file), { recursive: true });
  return sample;
}
