import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CLI } from '../../scripts/node-process.js';
import { saveSampleRejects } from '../../scripts/sample/rejects.js';
import { interleave, measureNode } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults } from '../report.js';
import type { Rig } from '../rig.js';

const JOB = 'orders';
const SIZES = [
  { count: 2000, bytes: 20_000 },
  { count: 20_000, bytes: 20_000 },
  { count: 100_000, bytes: 200 },
];

/** `sync state export` and `import`, whose memory must not grow with the number of rejects. */
export async function stateExport(rig: Rig, { repeats }: Options) {
  const folder = join(rig.folder, 'state-export');
  const [source, copy, file] = [join(folder, 'sync.db'), join(folder, 'copy'), join(folder, 'export.json')];
  const sync = async (...args: string[]) => (await measureNode(rig, [CLI, 'state', ...args])).sample;

  for (const size of SIZES) {
    await mkdir(folder);
    await saveSampleRejects(source, { job: JOB, ...size });
    const results = await interleave(repeats, {
      export: () => sync('export', JOB, '-o', file, '--state', source),
      async import() {
        await rm(copy, { recursive: true, force: true });
        return sync('import', JOB, file, '--state', join(copy, 'sync.db'));
      },
    });
    await rm(folder, { recursive: true });

    printResults(`The state of a job: ${count(size.count)} rejects of ${count(size.bytes)} bytes`, results);
    Object.values(results).forEach(printMemoryTarget);
  }
}
