import type { Batch } from '../../plugin/batch.js';
import { whyNotComparable, type Target } from '../inspect/inspection.js';
import { generationAbove } from '../run/prepare-targets.js';
import { checkErrorLimit } from '../run/rejects.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry } from '../runtime/retry.js';
import { type ComparisonInputs, openComparison } from '../verify/comparison-inputs.js';
import { keyHashesIn } from '../verify/join.js';
import { searchKeys } from '../verify/source.js';

const KEYS_PER_SEARCH = 1_000_000;
const KEYS_PER_TASK = 5000;

async function* renameKeys(inputs: ComparisonInputs, stored: AsyncIterable<Batch>): AsyncGenerator<Buffer[]> {
  for await (const keys of stored) {
    const batch = inputs.toSourceKeys(keys);
    yield Array.from(batch.offsets, (_, row) => batch.document(row));
  }
}

/** A derived key, such as a hash, leads to no document. So the whole source is read, once for many keys. */
async function* searchSourceKeys(
  inputs: ComparisonInputs,
  stored: AsyncIterable<Batch>,
): AsyncGenerator<Buffer[]> {
  const hashes = new Set<bigint>();
  async function* search(): AsyncGenerator<Buffer[]> {
    const keys = [...(await searchKeys(inputs, hashes, true)).values()];
    hashes.clear();
    while (keys.length > 0) yield keys.splice(-KEYS_PER_TASK);
  }
  for await (const keys of stored) {
    for (const hash of keyHashesIn(await inputs.readBack.digest(keys))) hashes.add(hash);
    if (hashes.size >= KEYS_PER_SEARCH) yield* search();
  }
  yield* search();
}

/**
 * Sends the documents again whose rows are ahead in the old table, up to the version `upTo`. A row that is built from
 * its document is exact in the new layout, while one that is carried over has only what the old columns kept.
 */
export async function resendRowsAhead(run: StreamRun, target: Target, upTo: bigint): Promise<void> {
  const { context, inspection, checkpoints, dispatcher, throttle } = run;
  const { keysAhead, endpoint } = target.destination;
  if (!keysAhead || whyNotComparable(inspection, target)) return;
  const inputs = await openComparison(context, inspection, target, { keysOnly: true, throttle });
  const task = { writers: [target.node.name], skipsOtherWriters: inspection.targets.length > 1 };
  checkpoints.raiseGenerationFloor(generationAbove(upTo, endpoint));

  await retry(inspection.retryPolicy, async () => {
    const trace = target.shape.keyIsDerived ? searchSourceKeys : renameKeys;
    for await (const found of trace(inputs, keysAhead(upTo))) {
      const keys = found.map((key) => key.toString('base64'));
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
