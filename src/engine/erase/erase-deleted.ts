// `deletes.purge`: erases the documents that were deleted long enough ago. It runs after a stream's load is committed.
import { Batch } from '../../plugin/batch.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import type { Target } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry, retryReadOnly } from '../runtime/retry.js';
import { unfinishedError } from './erase-stream.js';
import { clearRejectsOfGoneDocuments, eraseStateTraces } from './state-traces.js';
import { firstVersionAt, settledBelow } from './versions.js';

/**
 * The documents that were deleted before this time are due. It moves in steps of a day, or of `delay` if that is shorter.
 * So all runs within one step agree on it, also if they share no state, and only the first makes a mutation.
 */
export function dueBefore(now: number, delay: number): number {
  const step = Math.min(delay, MILLISECONDS_PER_DAY);
  return Math.floor((now - delay) / step) * step;
}

export async function eraseDeletedIfDue(run: StreamRun, delay: number): Promise<void> {
  const { inspection, checkpoints } = run;
  const now = Date.now();
  const before = dueBefore(now, delay);
  const due = inspection.targets.filter(
    ({ destination }) => destinationRecord(run.state, destination.endpoint).erasedBefore !== before,
  );
  const done: Target[] = [];
  for (const target of due) if (await eraseDeleted(run, target, before, now)) done.push(target);
  if (done.length === 0) return;

  // The fingerprints are of documents that have a row, so they stay true.
  const save = (): Promise<void> => checkpoints.saveAfterPlan({}, { keepsFingerprints: true });
  if ((await clearRejectsOfGoneDocuments(run)) > 0) {
    await save();
    await eraseStateTraces(run);
  }
  for (const { destination } of done)
    checkpoints.updateDestination(destination.endpoint, { erasedBefore: before });
  await save();
}

/** Returns false if it has to wait. */
async function eraseDeleted(
  run: StreamRun,
  { destination }: Target,
  before: number,
  now: number,
): Promise<boolean> {
  const { context, inspection } = run;
  const { retryPolicy, label } = inspection;
  const { name } = destination.endpoint;
  const eraser = await retryReadOnly(retryPolicy, () => destination.openEraser!());
  if ('message' in eraser) throw unfinishedError([eraser]);
  if (eraser.hasUnfinishedRebuild) {
    run.warn(
      `\`deletes.purge\` waits until the rebuild of ${name} has ended. If none is running, \`sync rebuild\` finishes it.`,
    );
    return false;
  }

  const request = { before, below: firstVersionAt(before), settledBelow: settledBelow(now) };
  // No row of such a document is current, so all that exist by now may go.
  const below = firstVersionAt(await run.checkpoints.nextGeneration());
  let rows = 0;
  await retry(retryPolicy, async () => {
    for await (const keys of eraser.findDeleted(request))
      for (const table of await eraser.erase({ ...request, keys, below }, context.stop)) rows += table.rows;
  });
  // A merge may have replaced such rows already, and their files stay for a while.
  const { leftovers } = await retry(retryPolicy, () => eraser.cleanDisk(Batch.from([]), context.stop));
  if (rows > 0)
    context.observer.log(
      'info',
      `Erased ${pluralize(rows, 'stored row')} of deleted documents from ${name}.`,
      { stream: label },
    );
  if (leftovers.length > 0) throw unfinishedError(leftovers);
  return true;
}
