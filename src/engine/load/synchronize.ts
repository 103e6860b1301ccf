// What `sync run` does with one stream that has passed its checks.
import { pluralize } from '../../plugin/helpers/text.js';
import { formatRejects } from '../run/rejects.js';
import type { StreamRun } from '../run/stream-run.js';
import type { StreamWork } from '../run/streams.js';
import { retry } from '../runtime/retry.js';
import { backfillNewWriters, catchUp } from './catch-up.js';
import { compareKeysIfDue } from './compare-keys.js';
import { updateDeletesNotes } from './deletes-note.js';
import { suggestFirstQuery } from './first-query.js';
import { updateHidingNotes } from './hiding-note.js';
import { beginPurges, finishPurges } from './purge.js';

export const synchronize: StreamWork = async (run, request) => {
  await load(run, request);
  if (request.kind !== 'backfill') {
    await compareKeysIfDue(run);
    const delay = run.inspection.pipeline.deletes?.purge;
    if (delay !== undefined) await (await import('../erase/erase-deleted.js')).eraseDeletedIfDue(run, delay);
    suggestFirstQuery(run);
  }
  warnOfRejects(run);
};

/** Sends the documents, and removes the old rows that they replace. */
export const load: StreamWork = async (run, request) => {
  // A backfill sends one range again. It leaves all other work to the next ordinary run.
  const isBackfill = request.kind === 'backfill';
  await updateDeletesNotes(run.inspection, run.state);
  if (!isBackfill) await beginPurges(run);
  await updateHidingNotes(run.inspection, run.state);
  await catchUp(run, request);
  if (isBackfill) return;
  await finishPurges(run);
  await updateHidingNotes(run.inspection, run.state);
  await backfillNewWriters(run);
  const { targets, retryPolicy } = run.inspection;
  for (const { destination } of targets) await retry(retryPolicy, async () => destination.finishHistory?.());
};

export function warnOfRejects(run: StreamRun): void {
  const { unresolved } = run.checkpoints.rejects;
  if (run.result.rejected === 0 || unresolved.length === 0) return;
  const rejects = unresolved.filter((reject) => reject.run === run.stateManager.runId);
  run.warn(
    `${pluralize(rejects.length, 'document')} rejected within the error limit, and kept for \`sync rejects retry\`.${formatRejects(run.inspection, rejects)}`,
  );
}
