// Brings the state file up to date from the copy.
import { isDeepStrictEqual } from 'node:util';
import type {
  JobValues,
  Lease,
  StateReader,
  StoredReject,
  StreamCommit,
  StreamKey,
} from '../../plugin/state/store.js';
import { saveDisclosure } from '../store/disclosure.js';
import { saveLastRunStart, saveReconcileTime, saveStreamList, updateSuccesses } from '../store/job-values.js';
import { nextRevision } from '../store/revisions.js';
import { loadSharedState, replaceSharedState } from '../store/shared-state.js';
import type { Comparison, NewerStream } from './compare.js';
import { updateLink } from './link.js';
import { loadRejectsByKey, mergeRejects } from './rejects.js';

/** Saves the parts of the copy that a state file keeps outside its revisions. */
export async function restoreJobValues(values: JobValues, job: string, newer: Comparison): Promise<void> {
  for (const { key, record } of newer.streams) {
    await saveDisclosure(values, key, record.disclosure);
    if (record.reconciledAt > 0) await saveReconcileTime(values, key, record.reconciledAt);
  }
  if (!newer.job) return;
  const { successes, lastRunStart, shared, omitsSharedState } = newer.job;
  await updateSuccesses(values, job, () => successes);
  await saveLastRunStart(values, job, lastRunStart);
  if (Object.keys(successes).length > 0) await saveStreamList(values, job, Object.keys(successes));
  const own = omitsSharedState ? await loadSharedState(values, job) : {};
  await replaceSharedState(values, job, { ...own, ...shared });
}

async function changesToRejects(
  store: StateReader,
  { key, rejects: part }: NewerStream,
): Promise<Pick<StreamCommit, 'rejects' | 'resolved'>> {
  if (part === undefined) return {};
  const all = await loadRejectsByKey(store, key);
  const resolved = new Set(all.keys());
  // The file cannot be read while it commits, so the documents of the rejects whose status changes are read first.
  const documents = new Map<string, string | undefined>();
  for (const { reject, stored } of mergeRejects(part, all)) {
    resolved.delete(reject.key);
    if (stored && !isDeepStrictEqual(stored, reject))
      documents.set(reject.key, await store.rejectedDocument(key, reject.key));
  }
  function* changed(): Generator<StoredReject> {
    for (const { reject, stored } of mergeRejects(part!, all))
      if (!stored || documents.has(reject.key))
        yield { ...reject, document: documents.get(reject.key) ?? '' };
  }
  return { rejects: changed(), resolved: [...resolved] };
}

/** The caller must make this one transaction. */
export async function restore(
  store: StateReader & JobValues,
  lease: Lease,
  job: string,
  comparison: Comparison,
): Promise<void> {
  const revisions = comparison.streams
    .flatMap((stream) => stream.revisions.map((revision) => ({ stream, ...revision })))
    .sort((a, b) => a.number - b.number);
  for (const { stream, number, time, reason, state } of revisions) {
    const { key, fingerprints, pluginState: entries } = stream;
    const [head] = await store.revisions(key, 1);
    const isNewest = number === stream.revisions.at(-1)!.number;
    await lease.commit([
      {
        ...nextRevision({ key, head: head?.number ?? null }, reason, state),
        original: { number, time },
        clearsPluginState: true,
        ...(isNewest && {
          fingerprints,
          pluginState: { entries },
          ...(await changesToRejects(store, stream)),
        }),
      },
    ]);
  }
  for (const { key, rejectKeys } of comparison.dismissals) await lease.dismiss(key, rejectKeys);
  // Whichever side is newer, this host's next rows must win over those of all others.
  for (const { record } of comparison.copy.streams.values()) {
    const { node, stream, generation } = record;
    const key = { job, node, stream };
    if (generation > ((await store.generation(key)) ?? 0)) await lease.nextGeneration(key, generation);
  }
  await restoreJobValues(store, job, comparison);
}

/** Undoes the restore of streams that the state file did not have. The caller must make this one transaction. */
export async function removeRestored(
  store: StateReader & JobValues,
  lease: Lease,
  job: string,
  keys: StreamKey[],
): Promise<void> {
  for (const key of keys) await lease.remove(key);
  if ((await store.streams(job)).length > 0) return;
  await updateSuccesses(store, job, () => ({}));
  await saveLastRunStart(store, job, 0);
  await saveStreamList(store, job, []);
  await replaceSharedState(store, job, {});
  await updateLink(store, job, { seen: {} });
}
