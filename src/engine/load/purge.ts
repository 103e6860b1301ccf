// Removes a destination's old rows around the load that replaces them. Each step is saved only once it has succeeded,
// so the next run goes on from wherever this one ends.
import { type KnownDestination, withDestinations } from '../../state/schema.js';
import { retryPolicy } from '../runtime/context.js';
import type { StreamRun } from '../run/stream-run.js';
import { retrying } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';

function record(delivery: StreamRun, index: number, change: Partial<KnownDestination>): void {
  delivery.state = withDestinations(delivery.state, (each) => each === index && change);
}

/** From now on all rows have been through the steps that the state records. */
function recordEnd(delivery: StreamRun, index: number): void {
  const { hiding } = delivery.state.destinations[index]!;
  record(delivery, index, { purge: undefined, hiding: hiding && { ...hiding, isAssumed: undefined } });
}

async function remove(
  delivery: StreamRun,
  table: string,
  work: (stop: AbortSignal) => Promise<void>,
): Promise<void> {
  const { coordinator, inspection } = delivery;
  const { pipeline, label } = inspection;
  if (coordinator.options.dryRun) return;
  coordinator.observer.log('info', `Removing the old rows of ${table}.`, { stream: label });
  await retrying(retryPolicy(coordinator, pipeline.retry, label), () => work(coordinator.stop));
}

/** Must come before the run's first write. */
export async function beginPurges(delivery: StreamRun): Promise<void> {
  const { coordinator, inspection, prepared } = delivery;
  for (const [index, { destination }] of inspection.targets.entries()) {
    const { purge } = delivery.state.destinations[index]!;
    const { purger, endpoint } = destination;
    if (!purger || !purge || purge.below !== undefined) continue;
    if (purger.when === 'after') {
      const floor = Math.max(Date.now(), prepared.generationFloor);
      const below = await coordinator.lease.nextGeneration(inspection.saved.key, floor);
      // The old rows do not count from here on, so the table is expected to have rows only if the load writes some.
      record(delivery, index, { purge: { ...purge, below }, populated: false });
    } else {
      // The state must have lost its watermark before any row goes.
      await delivery.checkpoint();
      await remove(delivery, endpoint.name, (stop) => purger.removeAll(stop));
      record(delivery, index, { populated: false });
      recordEnd(delivery, index);
    }
  }
}

/** Must come after the load is committed. */
export async function finishPurges(delivery: StreamRun): Promise<void> {
  const { targets } = delivery.inspection;
  for (const [index, { destination }] of targets.entries()) {
    const { below, isLoaded } = delivery.state.destinations[index]!.purge ?? {};
    const { purger, endpoint } = destination;
    if (purger?.when !== 'after' || below === undefined || !isLoaded) continue;
    const version = BigInt(below) * BATCHES_PER_GENERATION;
    await remove(delivery, endpoint.name, (stop) => purger.removeBelow(version, stop));
    recordEnd(delivery, index);
    // The rows of deleted documents are among those removed, so no keys need comparing in this destination.
    const owesReconcile = targets.length > 1 ? delivery.state.owesReconcile : undefined;
    const fingerprints = await delivery.coordinator.store.fingerprints(delivery.inspection.saved.key);
    await delivery.commit({ ...delivery.state, owesReconcile }, fingerprints);
  }
}
