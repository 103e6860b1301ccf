// Compares the keys of the source and the destinations after a load, where that is due. The watermark is committed by
// then, and a failure here does not undo that. The comparison just stays due.
import { loadReconcileTime } from '../../state/store/job-values.js';
import { whyNotComparable } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';

/** Most runs compare nothing, so the code for it is loaded only when it is needed. */
const loadReconcile = (): Promise<typeof import('../verify/reconcile.js')> =>
  import('../verify/reconcile.js');

export async function compareKeysIfDue(run: StreamRun): Promise<void> {
  if (run.state.missingRowsPending) await sendMissingRows(run);
  await reconcileIfDue(run);
}

/** After a load that started at the destinations' greatest cursor value, sends the older documents that have no row. */
async function sendMissingRows(run: StreamRun): Promise<void> {
  const { inspection, checkpoints } = run;
  const { sendMissing } = await loadReconcile();
  for (const target of inspection.targets)
    if (whyNotComparable(inspection, target) === undefined) await sendMissing(run, target);
  await checkpoints.saveAfterPlan({ missingRowsPending: undefined });
}

/** Reconciling is due after a load that may have missed deletes, and once in each `deletes.reconcile`. */
async function reconcileIfDue(run: StreamRun): Promise<void> {
  const { context, inspection, checkpoints, stateManager } = run;
  const { reconcilePending } = run.state;
  const { key } = inspection.saved;
  const interval = inspection.pipeline.deletes?.reconcile;
  const now = Date.now();
  // The absolute value keeps a clock that was set back from delaying it.
  const hasIntervalPassed =
    interval !== undefined && Math.abs(now - (await loadReconcileTime(context.store, key))) >= interval;
  if (!reconcilePending && !hasIntervalPassed) return;

  // A destination that was empty before this run has no old rows.
  for (const target of inspection.targets.filter(({ destination }) => reconcilePending ?? !destination.empty))
    await (await loadReconcile()).reconcile(run, target);
  if (reconcilePending) await checkpoints.saveAfterPlan({ reconcilePending: undefined });
  await stateManager.saveReconcileTime(key, now);
}
