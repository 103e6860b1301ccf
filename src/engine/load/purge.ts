// Removes a destination's old rows, before or after the load that replaces them. Each step is saved only once it has
// succeeded, so the next run goes on from wherever this one ends.
import { destinationRecord } from '../../state/rules/destinations.js';
import { withoutRebuild } from '../erase/rebuild-lock.js';
import { clearRejectsOfGoneDocuments, eraseStateTraces } from '../erase/state-traces.js';
import type { Target } from '../inspect/inspection.js';
import { HIDING_CHANGED } from '../inspect/old-rows/causes.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';
import { updateDeletesNote } from './deletes-note.js';

/** Runs before the first write of the load. */
export async function beginPurges(run: StreamRun): Promise<void> {
  const { checkpoints } = run;
  for (const target of run.inspection.targets) {
    const { purger, copies, endpoint } = target.destination;
    const { purge } = destinationRecord(run.state, endpoint);
    if (!(purger ?? copies) || !purge || purge.below !== undefined) continue;
    // A history must be empty before the load, which would otherwise add no row for an unchanged document.
    await removeCopies(run, target);
    // The load replaces or clears every other reject, but never meets those of documents that are gone.
    if (isForHiding(run, target)) await clearRejectsOfGoneDocuments(run);
    // Without a purger, the checks have found old rows only in the copies.
    if (!purger) await removeRows(run, target, () => Promise.resolve());
    else if (purger.when === 'after') {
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
    const version = BigInt(below) * BATCHES_PER_GENERATION;
    // A rebuild or a late insert may have copied old rows during the load.
    await removeCopies(run, target, version);
    await removeRows(run, target, (stop) => purger.removeBelow(version, stop));
    // The rows of deleted documents went with the old rows, so this destination needs no comparison of keys.
    const reconcilePending = targets.length > 1 ? run.state.reconcilePending : undefined;
    await run.checkpoints.saveAfterPlan({ reconcilePending }, { keepsFingerprints: true });
  }
}

const isForHiding = ({ state }: StreamRun, { destination }: Target): boolean =>
  destinationRecord(state, destination.endpoint).purge?.rules.includes(HIDING_CHANGED) ?? false;

/** Values that the job now hides must also leave the history and the tables of rebuilds. */
async function removeCopies(run: StreamRun, target: Target, below?: bigint): Promise<void> {
  const { context, inspection, checkpoints } = run;
  const { copies } = target.destination;
  if (!copies || !isForHiding(run, target)) return;
  if (below === undefined && target.destination.keepsHistory)
    context.observer.log('info', `Emptying the history of ${target.destination.endpoint.name}.`, {
      stream: inspection.label,
    });
  await withoutRebuild(context.job, context.store.location, async (forgetRebuild) => {
    // The state must have lost its watermark before any row is removed.
    if (below === undefined) await checkpoints.checkpoint();
    await forgetRebuild();
    await retry(inspection.retryPolicy, () => copies.remove(context.stop, below));
  });
}

async function removeRows(
  run: StreamRun,
  target: Target,
  remove: (stop: AbortSignal) => Promise<void>,
): Promise<void> {
  const { context, inspection, checkpoints } = run;
  const { endpoint } = target.destination;
  context.observer.log('info', `Removing the old rows of ${endpoint.name}.`, { stream: inspection.label });
  await retry(inspection.retryPolicy, () => remove(context.stop));
  if (isForHiding(run, target)) await eraseStateTraces(run);
  await updateDeletesNote(inspection, target, { hasOldRows: false });
  // From now on, all rows have been through the steps that the state records.
  const { hiding } = destinationRecord(checkpoints.state, endpoint);
  checkpoints.updateDestination(endpoint, {
    purge: undefined,
    hiding: hiding && { ...hiding, isAssumed: undefined },
  });
}
