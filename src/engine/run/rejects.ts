// Enforces the error limit, and sends rejected documents again.
import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { isRebuildJobName } from '../../plugin/state/label.js';
import type { RejectSummary } from '../../plugin/state/store.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { canLookUp, type InspectedSource } from '../inspect/inspection.js';
import { errorLimitFor, rejectAllowance } from '../runtime/error-limit.js';
import { describeReject } from '../../state/store/reject-format.js';
import type { StreamRun } from './stream-run.js';

const KEYS_PER_TASK = 1000;
const MOST_LISTED = 10;

/** The end of a message about rejects. It shows no values, except for keys that no step hides. */
export function formatRejects(stream: InspectedSource, rejects: readonly RejectSummary[]): string {
  const disclosure = buildDisclosure(stream);
  const texts = rejects.slice(0, MOST_LISTED).map((reject) => describeReject(reject, disclosure));
  const lines = [...new Set(texts)].map((text) => {
    const count = texts.filter((each) => each === text).length;
    return count > 1 ? `${text} (${pluralize(count, 'document')})` : text;
  });
  if (rejects.length > MOST_LISTED) lines.push(`… and ${rejects.length - MOST_LISTED} more.`);
  return [' `sync rejects list` shows the values and the full reasons.', ...lines].join('\n  ');
}

/** Returns the error that stops a plan for its rejects, if there is one. `read` is given once the plan has read all. */
export function checkErrorLimit(
  {
    context: { job, options },
    inspection,
    checkpoints,
  }: Pick<StreamRun, 'context' | 'inspection' | 'checkpoints'>,
  read?: number,
): SyncError | undefined {
  const { blocking, unresolved } = checkpoints.rejects;
  const allowance = rejectAllowance(errorLimitFor(inspection.pipeline, options), read);
  if (allowance !== null && blocking.length > allowance) {
    const message = `${pluralize(blocking.length, 'document')} rejected, over the error limit of ${allowance}, so the watermark stays.`;
    const fix = isRebuildJobName(job.name)
      ? `Correct the documents or the job, and run \`sync rebuild\` again. Its rejects are listed under the name ${job.name}. To go on without them, use --error-limit N.`
      : 'Correct the documents or the table, and run again. To go on without them, use `sync run --error-limit N` or `sync rejects dismiss`.';
    return new SyncError('permanent', message + formatRejects(inspection, blocking), { fix });
  }
  const { maxRejects } = job.state;
  if (blocking.length === 0 || unresolved.length <= maxRejects) return undefined;
  const message = `The stream has ${pluralize(unresolved.length, 'unresolved reject')}, over the ${maxRejects} that state may hold.`;
  return new SyncError('permanent', message, {
    fix: 'None was dropped. Clear them with `sync rejects retry` or `sync rejects dismiss`, or raise `state.maxRejects`.',
  });
}

/**
 * Sends rejected documents as the source has them now, so that an older state cannot replace a newer one. A reject whose
 * document is gone, or no longer passes the filter, is cleared. If the source cannot look documents up, they are sent
 * as they were stored.
 */
export async function resendRejects(run: StreamRun, rejects: readonly RejectSummary[]): Promise<void> {
  const { context, inspection, checkpoints, dispatcher } = run;
  // An unreadable row has no digest. It never was a document, so there is nothing to send.
  const allKeys = rejects.filter(({ digest }) => digest !== '').map(({ key }) => key);
  if (allKeys.length === 0) return;
  run.expect(allKeys.length);
  // The checkpoint drops the saved fingerprints before the first write.
  await checkpoints.checkpoint();

  let gone = 0;
  for (let start = 0; start < allKeys.length; start += KEYS_PER_TASK) {
    const keys = allKeys.slice(start, start + KEYS_PER_TASK);
    const documents = canLookUp(inspection)
      ? undefined
      : await Promise.all(keys.map((key) => context.store.rejectedDocument(inspection.saved.key, key)));
    const input = documents ? { documents: documents.flatMap((each) => (each ? [each] : [])) } : { keys };
    // A reject from another machine is stored without its document. It cannot be sent, and it stays.
    const unseen = new Set(keys.filter((_, index) => documents?.[index] !== ''));
    await dispatcher.run({ kind: 'rejects', input }, context.stop, (progress) => {
      for (const key of [...progress.resolved, ...progress.rejects.map((reject) => reject.key)])
        unseen.delete(key);
    });
    checkpoints.clearRejects([...unseen]);
    if (!documents) gone += unseen.size;
    await checkpoints.checkpoint();
  }
  if (gone > 0)
    run.warn(
      `Cleared ${pluralize(gone, 'reject')} that the source no longer has, or that the filter now leaves out.`,
    );
}
