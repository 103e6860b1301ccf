// The comparisons of keys that a run makes after its load.
import { addTo } from '../../plugin/state/collector.js';
import { type Target, whyNotComparable } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, emptyComparison } from './compare.js';
import { openComparison } from './comparison-inputs.js';
import type { VerdictKind } from './confirm.js';
import type { RepairRun } from './repair.js';

type ComparingRun = RepairRun & Pick<StreamRun, 'result' | 'warn'>;

/** Repairs these kinds of difference, and adds the counts to the run's result. */
async function compareKeys(run: ComparingRun, target: Target, only: VerdictKind[]): Promise<void> {
  const { context, inspection, result, throttle } = run;
  const inputs = await openComparison(context, inspection, target, { keysOnly: true, throttle });
  const comparison = emptyComparison();
  try {
    await compare(inputs, comparison, run.warn.bind(run), { run, limit: 'share', only });
  } finally {
    const { compared, missing, extra, repaired } = comparison;
    result.reconciled = addTo({ compared, missing, extra, repaired }, result.reconciled ?? {});
  }
}

/** Sends the documents that have no row. It deletes nothing. */
export async function sendMissing(run: ComparingRun, target: Target): Promise<void> {
  await compareKeys(run, target, ['missing']);
}

/** Deletes the rows whose documents are gone. It also sends the documents that it finds to have no row. */
export async function reconcile(run: ComparingRun, target: Target): Promise<void> {
  const { endpoint } = target.destination;
  const obstacle = whyNotComparable(run.inspection, target);
  if (obstacle) {
    run.warn(
      `${obstacle} So ${endpoint.name} keeps the rows of documents that were deleted before the load.`,
    );
    return;
  }
  await compareKeys(run, target, ['missing', 'extra']);
}
