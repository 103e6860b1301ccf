// The comparisons of keys that a run makes after its load.
import { pluralize } from '../../plugin/helpers/text.js';
import { addTo } from '../../plugin/state/collector.js';
import { type Target, whyNotComparable } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, type Comparison, emptyComparison } from './compare.js';
import { openComparison } from './comparison-inputs.js';
import type { VerdictKind } from './confirm.js';
import { Repairer, type RepairRun } from './repair.js';

type ComparingRun = RepairRun & Pick<StreamRun, 'result' | 'warn'>;

/** Repairs the kinds of difference that pass `filter`, and adds the counts to the run's result. */
async function compareKeys(
  run: ComparingRun,
  target: Target,
  filter: (kind: VerdictKind) => boolean,
): Promise<Comparison> {
  const { context, inspection, result } = run;
  const inputs = await openComparison(context, inspection, target, { keysOnly: true });
  const comparison = emptyComparison();
  try {
    await compare(inputs, comparison, run.warn.bind(run), new Repairer(run, target, 'share', filter));
  } finally {
    const { compared, missing, extra, repaired } = comparison;
    result.reconciled = addTo({ compared, missing, extra, repaired }, result.reconciled ?? {});
  }
  return comparison;
}

/** Sends the documents that have no row. It deletes nothing. */
export async function sendMissing(run: ComparingRun, target: Target): Promise<void> {
  await compareKeys(run, target, (kind) => kind === 'missing');
}

/** Deletes the rows whose documents are gone. It also sends the documents that it finds to have no row. */
export async function reconcile(run: ComparingRun, target: Target): Promise<void> {
  const { endpoint, isOwn, expires } = target.destination;
  const obstacle = whyNotComparable(run.inspection, target);
  if (obstacle) {
    run.warn(
      `${obstacle} So ${endpoint.name} keeps the rows of documents that were deleted before the load.`,
    );
    return;
  }
  // A table that the job did not create may hold rows from elsewhere, so the job must have asked for deletions there.
  const mayDelete = isOwn || run.inspection.pipeline.deletes?.reconcile !== undefined;
  // Missing rows are not sent to a table with a TTL, since expired rows would be sent and expire again for ever.
  const { extra } = await compareKeys(run, target, (kind) => (kind === 'extra' ? mayDelete : !expires));
  if (!mayDelete && extra > 0)
    run.warn(
      `${endpoint.name} keeps ${pluralize(extra, 'row')} with no document, since this job did not create it. \`sync verify --repair --force\` deletes them.`,
    );
}
