import { whyNotComparable, type Target } from '../inspect/inspection.js';
import { generationAbove } from '../run/prepare-targets.js';
import { checkErrorLimit } from '../run/rejects.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry } from '../runtime/retry.js';
import { openComparison } from '../verify/comparison-inputs.js';

/**
 * Sends the documents again whose rows are ahead in the old table, up to the version `upTo`. A row that is built from
 * its document is exact in the new layout, while one that is carried over has only what the old columns kept.
 */
export async function resendRowsAhead(run: StreamRun, target: Target, upTo: bigint): Promise<void> {
  const { context, inspection, checkpoints, dispatcher, throttle } = run;
  const { keysAhead, endpoint } = target.destination;
  if (!keysAhead || target.shape.keyIsDerived || whyNotComparable(inspection, target)) return;
  const inputs = await openComparison(context, inspection, target, { keysOnly: true, throttle });
  const task = { writers: [target.node.name], skipsOtherWriters: inspection.targets.length > 1 };
  checkpoints.raiseGenerationFloor(generationAbove(upTo, endpoint));

  await retry(inspection.retryPolicy, async () => {
    for await (const found of keysAhead(upTo)) {
      const batch = inputs.toSourceKeys(found);
      const keys = Array.from(batch.offsets, (_, row) => batch.document(row).toString('base64'));
      await checkpoints.beginRepair(keys, inspection.stream.key);
      await dispatcher.run({ kind: 'repair', input: { keys }, isUncounted: true, ...task }, context.stop);
    }
  });
  await saveRepairs(run);
}

/** Throws if the documents that were sent by key have brought the rejects over the error limit. */
export async function saveRepairs(run: StreamRun): Promise<void> {
  const overLimit = checkErrorLimit(run);
  await (overLimit ? run.checkpoints.checkpoint() : run.checkpoints.saveAuditProgress());
  if (overLimit) throw overLimit;
}
