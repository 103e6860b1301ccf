import type { StreamRun } from '../run/stream-run.js';

/** Comes after the commit, which a failure here does not undo. The comparison then stays due. */
export async function reconcileIfDue(delivery: StreamRun): Promise<void> {
  const { coordinator, inspection } = delivery;
  const { store, options } = coordinator;
  const interval = inspection.pipeline.deletes?.reconcile;
  const { owesReconcile } = delivery.state;
  if ((interval === undefined && !owesReconcile) || options.dryRun) return;

  const { job, node, stream } = inspection.saved.key;
  const note = JSON.stringify(['reconciled', node, stream]);
  const now = Date.now();
  // By the distance, since a clock that was set back must not put it off.
  if (!owesReconcile && Math.abs(now - Number(await store.jobValue(job, note))) < interval!) return;
  // A table that this run has filled from empty holds nothing old.
  for (const target of inspection.targets.filter(({ destination }) => owesReconcile ?? !destination.empty))
    await (await import('./reconcile.js')).reconcile(delivery, target);
  if (owesReconcile) await delivery.commit({ ...delivery.state, owesReconcile: undefined }, undefined);
  await store.updateJobValue(job, note, () => now);
}
