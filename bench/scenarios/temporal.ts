import assert from 'node:assert/strict';
import pidusage from 'pidusage';
import { CLI, startNode } from '../../scripts/node-process.js';
import { startTemporal } from '../../scripts/servers/temporal.js';
import { waitFor } from '../../scripts/wait-for.js';
import { sync, writeSyncJob } from '../contenders/sync.js';
import { type Dataset, openDataset } from '../dataset.js';
import { interleave, measureNode, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { count, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, checksum, dropTable } from '../table.js';

type Distributed = Sample & { workerCpu: number; temporalCpu: number };

async function cpuSeconds(processes: { pid: number }[]) {
  const usages = await Promise.all(processes.map(({ pid }) => pidusage(pid)));
  return usages.reduce((sum, { ctime }) => sum + ctime / 1000, 0);
}

/** A first load in one process, and on workers of this same machine that are up already. */
export async function temporal(rig: Rig, { size, repeats, workers: workerCount }: Options) {
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const server = await startTemporal();
  const workers = Array.from({ length: workerCount }, () =>
    startNode([CLI, 'worker', '--temporal', server.url]),
  );
  try {
    await waitFor('the workers', () =>
      workers.every(({ output }) => output.stderr.includes('from the queue')),
    );
    let agreed: string | undefined;
    const checked = (load: () => Promise<Sample>) => async () => {
      const sample = await load();
      await checkRowCount(rig, dataset);
      const sum = await checksum(rig, dataset.shape);
      assert.equal(sum, (agreed ??= sum), 'The tables differ.');
      await dropTable(rig);
      return sample;
    };
    const results = await interleave(repeats, {
      local: checked(() => sync(rig, dataset)),
      temporal: checked(() => loadOnWorkers(rig, dataset, server, workers)),
    });
    printResults(
      `First load of ${count(size)} orders, locally and on ${workerCount} of Temporal's workers`,
      results,
    );
    printCosts(results.local!, results.temporal as Distributed, size);
  } finally {
    await Promise.all([...workers.map((worker) => worker.kill()), server.stop()]);
  }
}

/** Its `nodeCpu` is that of the coordinator and the workers, and its `peakMB` the coordinator's. */
async function loadOnWorkers(
  rig: Rig,
  dataset: Dataset,
  server: { url: string; pid: number },
  workers: { pid: number }[],
): Promise<Distributed> {
  const file = await writeSyncJob(rig, dataset);
  const [workersBefore, serverBefore] = [await cpuSeconds(workers), await cpuSeconds([server])];
  const { sample } = await measureNode(rig, [CLI, 'run', file, '--temporal', server.url]);
  const workerCpu = (await cpuSeconds(workers)) - workersBefore;
  const temporalCpu = (await cpuSeconds([server])) - serverBefore;
  return { ...sample, nodeCpu: sample.nodeCpu! + workerCpu, workerCpu, temporalCpu };
}

function printCosts(
  local: Sample,
  { wall, workerCpu, temporalCpu, nodeCpu, ...servers }: Distributed,
  size: number,
) {
  const each = (seconds: number) => ((seconds / size) * 1e6).toFixed(2);
  console.log(
    `- CPU microseconds per document: workers ${each(workerCpu)}, mongod ${each(servers.mongodCpu)}, ClickHouse ${each(servers.clickhouseCpu)}`,
  );
  console.log(
    `- CPU seconds: coordinator ${(nodeCpu! - workerCpu).toFixed(2)}, Temporal ${temporalCpu.toFixed(2)}`,
  );
  printTarget('Overhead over the local run, percent', 100 * (wall / local.wall - 1), { atMost: 20 });
}
