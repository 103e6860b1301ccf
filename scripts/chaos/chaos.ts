import type { RunResult } from '../../src/engine/result.js';
import type { JobStatus } from '../../src/engine/status.js';
import { seededRandom } from '../sample/random.js';
import { differences, readSource } from './compare.js';
import { Faults } from './faults.js';
import { startRig, type JobName, type Rig } from './rig.js';
import { fill, startTraffic } from './traffic.js';

export interface ChaosOptions {
  seed: number;
  kills: number;
  documents: number;
}

const MOST_LISTED = 10;

/** How many documents the job's last checkpoint covers. */
async function checkpointed(rig: Rig, job: JobName) {
  const { stdout } = await rig.start(['state', 'show'], job).done;
  return (JSON.parse(stdout) as JobStatus).streams[0]?.unfinished?.read ?? 0;
}

/** Every run that is not killed must succeed, and is compared with the source as it was when the run began. */
export async function runChaos({ seed, kills, documents }: ChaosOptions, log: (line: string) => void) {
  const start = performance.now();
  const rig = await startRig();
  const faults = new Faults(rig, seededRandom(seed));
  const random = seededRandom(seed + 1);
  const runs = { started: 0, finished: 0, resumed: 0, retries: 0 };
  /** Of the `still` job, where the documents after a checkpoint can be counted exactly. */
  const resumes = { checked: 0, documentsSpared: 0, documentsReadAgain: 0 };
  const violations: string[] = [];

  async function round(job: JobName, exact: boolean) {
    const number = ++runs.started;
    const violated = (text: string) => violations.push(`Run ${number}, of ${job}: ${text}`);
    const source = await readSource(rig, job);
    const saved = job === 'still' ? await checkpointed(rig, job) : 0;

    const run = rig.start(['run'], job);
    await faults.harass(run, kills);
    const { status, signal, stdout, stderr } = await run.done;
    log(`run ${number} of ${job}: ${signal ?? `exit ${status}`}; ${faults.kills} of ${kills} kills`);
    if (signal === 'SIGKILL') return;
    if (status !== 0) return void violated(`it ended with ${status ?? signal}: ${stdout || stderr}`);

    const result = JSON.parse(stdout) as RunResult;
    runs.finished++;
    runs.resumed += Number(result.resumed);
    runs.retries += result.retries;
    (await differences(rig, job, source, exact)).slice(0, MOST_LISTED).forEach(violated);
    if (job === 'live') return;

    if (saved + result.read !== documents)
      violated(`it read ${result.read} of ${documents} documents, after a checkpoint at ${saved}`);
    resumes.checked += Number(saved > 0);
    resumes.documentsSpared += saved;
    resumes.documentsReadAgain += saved + result.read - documents;
    // Else these rows would hide those that the next copy leaves out.
    await rig.sql(`TRUNCATE TABLE ${rig.table(job)}`);
  }

  try {
    await Promise.all([fill(rig.collection('live'), documents), fill(rig.collection('still'), documents)]);
    const traffic = startTraffic(rig.collection('live'), documents, seededRandom(seed + 2));
    let writes: number;
    try {
      while (faults.kills < kills && violations.length === 0) {
        const job = random.pick(['live', 'live', 'live', 'still'] as const);
        await round(job, job === 'still');
      }
    } finally {
      writes = await traffic.stop();
    }
    if (violations.length === 0) for (const job of ['live', 'still'] as const) await round(job, true);

    const compared = await rig.collection('live').countDocuments();
    const seconds = Math.round((performance.now() - start) / 1000);
    return { seed, seconds, faults: faults.dealt, runs, resumes, writes, compared, violations };
  } finally {
    await rig.stop();
  }
}
