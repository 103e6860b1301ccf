// Removes a destination's old rows, before or after the load that replaces them. Each step is saved only once it has
// succeeded, so the next run goes on from wherever this one ends.
import { destinationRecord } from '../../state/rules/destinations.js';
import type { Target } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';
import { updateDeletesNote } from './deletes-note.js';

/** Runs before the first write of the load. */
export async function beginPurges(run: StreamRun): Promise<void> {
  const { checkpoints } = run;
  for (const target of run.inspection.targets) {
    const { purger, endpoint } = target.destination;
    const { purge } = destinationRecord(run.state, endpoint);
    if (!purger || !purge || purge.below !== undefined) continue;
    if (purger.when === 'after') {
      checkpoints.updateDestination(endpoint, {
        purge: { ...purge, below: await checkpoints.nextGeneration() },
      });
    } else {
      // The state must have lost its watermark before any row is removed.
      await checkpoints.checkpoint();
      await removeRows(run, target, (stop) => purger.removeAll(stop));
    }
    // The old rows no longer count, so the table is expected to have rows only if the load writes some.
    checkpoints.updateDestination(endpoint, { populated: false });
  }
}

/** Runs after the load is committed. */
export async function finishPurges(run: StreamRun): Promise<void> {
  const { targets } = run.inspection;
  for (const target of targets) {
    const { purger, endpoint } = target.destination;
    const { below, isLoaded } = destinationRecord(run.state, endpoint).purge ?? {};
    if (purger?.when !== 'after' || below === undefined || !isLoaded) continue;
    await removeRows(run, target, (stop) => purger.removeBelow(BigInt(below) * BATCHES_PER_GENERATION, stop));
    // The rows of deleted documents went with the old rows, so this destination needs no comparison of keys.
    const reconcilePending = targets.length > 1 ? run.state.reconcilePending : undefined;
    await run.checkpoints.saveAfterPlan({ reconcilePending }, { keepsFingerprints: true });
  }
}

async function removeRows(
  { context, inspection, checkpoints }: Pick<StreamRun, 'context' | 'inspection' | 'checkpoints'>,
  target: Target,
  remove: (stop: AbortSignal) => Promise<void>,
): Promise<void> {
  const { endpoint } = target.destination;
  context.observer.log('info', `Removing the old rows of ${endpoint.name}.`, { stream: inspection.label });
  await retry(inspection.retryPolicy, () => remove(context.stop));
  await updateDeletesNote(inspection, target, { hasOldRows: false });
  // From now on, all rows have been through the steps that the state records.
  const { hiding } = destinationRecord(checkpoints.state, endpoint);
  checkpoints.updateDestination(endpoint, {
    purge: undefined,
    hiding: hiding && { ...hiding, isAssumed: undefined },
  });
}
