import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pidusage from 'pidusage';
import { runNode } from '../scripts/node-process.js';
import type { Rig } from './rig.js';

/** Times are in seconds. A figure is absent where it has no meaning. */
export interface Sample {
  wall: number;
  mongodCpu: number;
  clickhouseCpu: number;
  nodeCpu?: number;
  peakMB?: number;
  keysRead?: number;
}

const cpuSeconds = async ({ pid }: { pid: number }) => (await pidusage(pid)).ctime / 1000;

/** Times `work`, and what the servers spend meanwhile. */
export async function measure({ mongod, clickhouse }: Rig, work: () => Promise<unknown>): Promise<Sample> {
  const mongodBefore = await cpuSeconds(mongod);
  const clickhouseBefore = await cpuSeconds(clickhouse);
  const start = performance.now();
  await work();
  return {
    wall: (performance.now() - start) / 1000,
    mongodCpu: (await cpuSeconds(mongod)) - mongodBefore,
    clickhouseCpu: (await cpuSeconds(clickhouse)) - clickhouseBefore,
  };
}

/** Measures a whole Node process, from its start to its exit. */
export async function measureNode(rig: Rig, args: string[]) {
  const usageFile = join(rig.folder, 'usage.json');
  const preload = `--import=${new URL('report-usage.js', import.meta.url)}`;
  let stdout = '';
  const times = await measure(rig, async () => {
    stdout = await runNode([preload, ...args], { env: { BENCH_USAGE_FILE: usageFile } });
  });
  const sample: Sample = { ...times, ...JSON.parse(await readFile(usageFile, 'utf8')) };
  return { sample, stdout };
}

/** Gives each entrant a turn, round after round, so that drift hits all alike. Returns their medians. */
export async function interleave<Figures extends Sample>(
  repeats: number,
  entrants: Record<string, () => Promise<Figures>>,
) {
  const turns = Object.entries(entrants).map(([name, run]) => ({ name, run, samples: [] as Figures[] }));
  for (let round = 1; round <= repeats; round++) {
    for (const { name, run, samples } of turns) {
      const sample = await run();
      console.error(`  round ${round} of ${repeats}, ${name}: ${sample.wall.toFixed(2)} s`);
      samples.push(sample);
    }
  }
  return Object.fromEntries(turns.map(({ name, samples }) => [name, medians(samples)]));
}

function medians<Figures extends Sample>(samples: Figures[]) {
  const result: Sample = { ...samples[0]! };
  for (const figure of Object.keys(result) as (keyof Sample)[]) {
    const sorted = samples.map((sample) => sample[figure]!).sort((a, b) => a - b);
    const middle = (sorted.length - 1) / 2;
    result[figure] = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
  }
  return result as Figures;
}
