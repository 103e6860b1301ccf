import assert from 'node:assert/strict';
import { markdownTable } from 'markdown-table';
import { CLI, runNode } from '../../scripts/node-process.js';
import { idAt } from '../../scripts/sample/collection.js';
import { seededRandom } from '../../scripts/sample/random.js';
import { DEFAULT_AUDIT } from '../../src/job/schema.js';
import { measureRun, writeSyncJob } from '../contenders/sync.js';
import { type Dataset, deleteDocuments, openDataset, undoChanges } from '../dataset.js';
import { interleave, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { count, printMemoryTarget, printResults, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { SHAPES } from '../shapes.js';
import { checkRowCount, dropTable, settleTable, TABLE } from '../table.js';

const MINUTE = 60_000;
const HARD_DELETES = 10;
const UNAUDITED_TABLE = 'unaudited';

/** `gap` is the seconds from the end of the run before to the start of this one, by the job's clock. */
type AuditSample = Sample & { gap: number; compared: number; deleted: number };
type Job = Awaited<ReturnType<typeof loadJob>>;

/**
 * Does the first load of a job whose clock can be moved forward. Only the clock of the CLI moves. That is enough,
 * because the audit goes by that clock, and the source's clock only bounds the cursor.
 */
async function loadJob(rig: Rig, dataset: Dataset, table: string, settings = {}) {
  const file = await writeSyncJob(rig, dataset, { table, settings });
  await runNode([CLI, 'run', file]);
  let endedAt = Date.now();
  let offset = 0;
  await settleTable(rig, table);

  return {
    /** Measures a run that starts `wait` milliseconds from now. */
    async runAfter(wait: number): Promise<AuditSample> {
      offset += wait;
      const gap = (Date.now() - endedAt + wait) / 1000;
      const clock = `const{now}=Date;Date.now=()=>now()+${offset}`;
      const preload = `--import=data:text/javascript,${encodeURIComponent(clock)}`;
      const { sample, result } = await measureRun(rig, file, [preload]);
      endedAt = Date.now();
      assert.equal(result.audit.repaired, 0, 'The audit repaired rows that were right.');
      for (const warning of result.warnings) console.error(`  warning: ${warning}`);
      return { ...sample, gap, compared: result.audit.compared, deleted: result.audit.deleted };
    },
    async verifiedThrough(): Promise<string | null> {
      return JSON.parse(await runNode([CLI, 'state', 'show', file, '--json'])).streams[0].verifiedThrough;
    },
  };
}

/** A run that comes a whole `audit.every` after the last. */
async function wholePass(job: Job, size: number) {
  const before = await job.verifiedThrough();
  const sample = await job.runAfter(DEFAULT_AUDIT.every);
  assert.notEqual(await job.verifiedThrough(), before, 'A run after a whole day did not complete a pass.');
  assert.equal(sample.compared, size, 'The run did not compare each document once.');
  return sample;
}

/** The function that it returns deletes other documents each time, and measures the run that must remove their rows. */
function afterHardDeletes(rig: Rig, dataset: Dataset, job: Job) {
  const random = seededRandom(1);
  const gone = new Set<number>();
  return async () => {
    const before = gone.size;
    while (gone.size < before + HARD_DELETES) gone.add(random.below(dataset.size));
    const ids = [...gone].slice(before).map(idAt);
    await deleteDocuments(rig, dataset, ids);

    const sample = await job.runAfter(5 * MINUTE);
    const keys = ids.map((id) => `'${id.toHexString()}'`).join(', ');
    const left = await rig.sql(`SELECT _id FROM ${TABLE} FINAL WHERE _id IN (${keys})`);
    assert.deepEqual(left, [], 'The table still has rows of deleted documents.');
    assert.equal(sample.deleted, HARD_DELETES);
    await checkRowCount(rig, { ...dataset, size: dataset.size - gone.size });
    return sample;
  };
}

/** What the audit costs with default settings: when idle, after a wait, for a whole pass, and after hard deletes. */
export async function audit(rig: Rig, { size, repeats }: Options) {
  assert.ok(size >= 100 * HARD_DELETES * repeats, 'The size is too small for that many deletes.');
  const dataset = await openDataset(rig, SHAPES.orders, size);
  const unaudited = await loadJob(rig, dataset, UNAUDITED_TABLE, { audit: false });
  const job = await loadJob(rig, dataset, TABLE);

  // This comes first, because the other runs leave a pass unfinished.
  const pass = await interleave(repeats, { '24 hours: a whole pass': () => wholePass(job, size) });
  const idle = await interleave(repeats, {
    'audit: false': () => unaudited.runAfter(0),
    default: () => job.runAfter(0),
  });
  await dropTable(rig, UNAUDITED_TABLE);

  const waits = await interleave(repeats, {
    '5 minutes': () => job.runAfter(5 * MINUTE),
    '1 hour': () => job.runAfter(60 * MINUTE),
  });
  const deletes = await interleave(repeats, {
    [`5 minutes and ${HARD_DELETES} hard deletes`]: afterHardDeletes(rig, dataset, job),
  }).finally(() => undoChanges(rig, dataset));
  await dropTable(rig);

  const baseline = idle['audit: false']!.wall;
  printResults(`A run with nothing new, without and with the audit: ${count(size)} orders`, idle);
  printTarget('Seconds that the audit adds', idle.default!.wall - baseline, { atMost: 0.3 });
  printAudits(size, baseline, { ...waits, ...pass, ...deletes });
}

/** The audit's time is that of the run, less the `baseline` seconds of an idle run without it. */
function printAudits(size: number, baseline: number, results: Record<string, AuditSample>) {
  const entries = Object.entries(results);
  const allowed = ({ gap }: AuditSample) => DEFAULT_AUDIT.budget * gap;
  const due = ({ gap }: AuditSample) => Math.min(size, (size * gap * 1000) / DEFAULT_AUDIT.every);
  const headings = ['After', 'Wall s', 'Audit s', 'Budget s', 'Compared', 'Due', 'Deleted', 'Peak MB'];
  const rows = entries.map(([name, each]) => [
    name,
    ...[each.wall, each.wall - baseline, allowed(each)].map((seconds) => seconds.toFixed(2)),
    ...[each.compared, due(each), each.deleted, each.peakMB!].map((figure) => count(Math.round(figure))),
  ]);
  const align = headings.map((_, column) => (column === 0 ? 'l' : 'r'));
  console.log(
    `\n## The audit of ${count(size)} orders\n\n${markdownTable([headings, ...rows], { align })}\n`,
  );
  console.log(
    '- "Due" is how many documents a run must compare after that wait, for a pass to take 24 hours.',
  );
  const shares = entries.map(([, each]) => (each.wall - baseline) / allowed(each));
  printTarget('Most of a budget that was used, percent', 100 * Math.max(...shares), { atMost: 100 });
  printMemoryTarget(Object.values(results).reduce((a, b) => (b.peakMB! > a.peakMB! ? b : a)));
}
