import { SyncError } from '../../plugin/errors.js';
import type { RejectSummary } from '../../plugin/state/store.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { rejectAllowance } from '../../state/manager/dead-letters.js';
import { counting } from '../../state/manager/processed-rows.js';
import type { StreamRun } from './stream-run.js';
import { disclosureOf } from '../inspect/hiding/hidden-keys.js';
import type { Inspection } from '../inspect/inspect.js';
import { describeReject } from '../runtime/reject-format.js';

const KEYS_PER_TASK = 1000;
const MOST_LISTED = 10;

/** Follows the last sentence of a message. It holds no values, except for keys that no step hides. */
export function listRejects({ inspection }: StreamRun, rejects: readonly RejectSummary[]): string {
  const disclosure = disclosureOf(inspection);
  const texts = rejects.slice(0, MOST_LISTED).map((reject) => describeReject(reject, disclosure));
  const lines = [...new Set(texts)].map((text) => {
    const count = texts.filter((each) => each === text).length;
    return count > 1 ? `${text} (${pluralize(count, 'document')})` : text;
  });
  if (rejects.length > MOST_LISTED) lines.push(`… and ${rejects.length - MOST_LISTED} more.`);
  return [' `sync rejects list` shows the values and the full reasons.', ...lines].join('\n  ');
}

/** The error that stops a plan for its rejects, if there is one. `read` is given once the plan has read all. */
export function overLimit(delivery: StreamRun, read?: number): SyncError | undefined {
  const { blocking, unresolved } = delivery.deadLetters;
  const allowance = rejectAllowance(delivery.errorLimit, read);
  if (allowance !== null && blocking.length > allowance) {
    return new SyncError(
      'permanent',
      `${pluralize(blocking.length, 'document')} rejected, over the error limit of ${allowance}, so the watermark stays.${listRejects(delivery, blocking)}`,
      {
        fix: 'Correct the documents or the table, and run again. To go on without them, use `sync run --error-limit N` or `sync rejects dismiss`.',
      },
    );
  }
  const { maxRejects } = delivery.coordinator.job.state;
  if (blocking.length === 0 || unresolved.length <= maxRejects) return undefined;
  return new SyncError(
    'permanent',
    `The stream has ${pluralize(unresolved.length, 'unresolved reject')}, over the ${maxRejects} that state may hold.`,
    {
      fix: 'None was dropped. Clear them with `sync rejects retry` or `sync rejects dismiss`, or raise `state.maxRejects`.',
    },
  );
}

/**
 * Sends the rejected documents as the source has them now, so that an older state cannot replace a newer one.
 * A reject whose document is gone, or no longer passes the filter, is cleared. Only where the source cannot look
 * documents up are they sent as they were stored.
 */
export async function retryRejects(delivery: StreamRun, all: readonly RejectSummary[]): Promise<void> {
  const { coordinator, deadLetters, inspection } = delivery;
  // An unreadable row was never a document.
  const rejects = all.filter(({ digest }) => digest !== '');
  if (rejects.length === 0) return;
  coordinator.expect(rejects.length);
  // Drops the saved fingerprints before the first write.
  await delivery.checkpoint();

  let gone = 0;
  for (let start = 0; start < rejects.length; start += KEYS_PER_TASK) {
    const keys = rejects.slice(start, start + KEYS_PER_TASK).map((reject) => reject.key);
    const stored = (key: string): Promise<string | undefined> =>
      coordinator.store.rejectedDocument(inspection.saved.key, key);
    const documents = canLookUp(inspection) ? undefined : await Promise.all(keys.map(stored));
    const input = documents ? { documents: documents.flatMap((each) => (each ? [each] : [])) } : { keys };
    // One that a worker rejected has no document to send, and stays.
    const unseen = new Set(keys.filter((_, index) => documents?.[index] !== ''));
    await delivery.dispatch(
      await counting(delivery, {
        retriesRejects: true,
        describe: () => ({ input }),
        onCollected({ rejects: again, resolved }) {
          for (const key of [...resolved, ...again.map((reject) => reject.key)]) unseen.delete(key);
        },
      }),
      coordinator.stop,
    );
    deadLetters.record({ rejects: [], resolved: [...unseen] }, coordinator.run, true);
    if ('keys' in input) gone += unseen.size;
    await delivery.checkpoint();
  }
  if (gone > 0)
    delivery.warn(
      `Cleared ${pluralize(gone, 'reject')} that the source no longer has, or that the filter now leaves out.`,
    );
}

export function canLookUp({ reader, stream }: Pick<Inspection, 'reader' | 'stream'>): boolean {
  return reader.lookup !== undefined && stream.key.length > 0;
}
