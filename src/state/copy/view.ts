// The state as it would be once it is restored from the copy, for commands that must change nothing.
import { labelOf } from '../../plugin/state/label.js';
import type { RejectSummary, Revision, StateReader, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { toStoredState } from '../schema.js';
import { inMemoryJobValues } from '../store/job-values.js';
import { compareWithCopy, listGaps, type NewerStream } from './compare.js';
import { otherLiveHolder } from './holder.js';
import { loadRejectsByKey, mergeRejects } from './rejects.js';
import { restoreJobValues } from './restore.js';

function storedRevisions({ revisions }: NewerStream): Revision[] {
  return revisions.map((each) => ({ ...each, state: toStoredState(each.state) })).reverse();
}

/** `warn` is told what the copy lacks. */
export async function viewWithCopy(
  store: StateReader,
  table: StateTable,
  job: string,
  warn?: (text: string) => void,
): Promise<StateReader> {
  const comparison = await compareWithCopy(store, table, job, { willWrite: false });
  for (const gap of listGaps(comparison)) warn?.(gap);
  const holder = otherLiveHolder(comparison.copy, comparison.link.authors);
  const values = inMemoryJobValues(store);
  await restoreJobValues(values, job, comparison);

  const newer = new Map(comparison.streams.map((each) => [labelOf(each.key), each]));
  const find = (key: StreamKey): NewerStream | undefined =>
    key.job === job ? newer.get(labelOf(key)) : undefined;
  const dismissed = new Map(
    comparison.dismissals.map(({ key, rejectKeys }) => [labelOf(key), new Set(rejectKeys)]),
  );
  const hasOwnRejects = (key: StreamKey): boolean =>
    key.job !== job || (find(key)?.rejects === undefined && !dismissed.has(labelOf(key)));
  /** By label, the keys of the copy's rejects whose documents the state file has. It grows as they are listed. */
  const storedDocuments = new Map<string, Set<string>>();

  async function* eachReject(key: StreamKey): AsyncGenerator<RejectSummary> {
    const part = find(key)?.rejects;
    if (part === undefined) {
      const keys = key.job === job ? dismissed.get(labelOf(key)) : undefined;
      for await (const each of store.eachReject(key))
        yield keys?.has(each.key) ? { ...each, status: 'dismissed' } : each;
      return;
    }
    const withDocument = new Set<string>();
    storedDocuments.set(labelOf(key), withDocument);
    for (const { reject, stored } of mergeRejects(part, await loadRejectsByKey(store, key))) {
      if (stored) withDocument.add(reject.key);
      yield reject;
    }
  }

  async function rejects(key: StreamKey): Promise<RejectSummary[]> {
    const all: RejectSummary[] = [];
    for await (const reject of eachReject(key)) all.push(reject);
    return all;
  }

  return {
    location: store.location,
    jobValue: (name, key) => (name === job ? values : store).jobValue(name, key),
    holder: async (name) => (await store.holder(name)) ?? (name === job ? holder : undefined),
    jobs: async () => [...new Set([...(await store.jobs()), ...(newer.size > 0 ? [job] : [])])],
    async streams(name) {
      const own = (await store.streams(name)).filter((key) => !find(key));
      const all = name === job ? [...own, ...comparison.streams.map(({ key }) => key)] : own;
      return all.sort((a, b) => (labelOf(a) < labelOf(b) ? -1 : 1));
    },
    async revisions(key, limit) {
      const stream = find(key);
      return [...(stream ? storedRevisions(stream) : []), ...(await store.revisions(key, limit))].slice(
        0,
        limit,
      );
    },
    generation: async (key) => find(key)?.record.generation ?? store.generation(key),
    fingerprints: async (key) => (find(key) ? find(key)!.fingerprints : store.fingerprints(key)),
    pluginState: async (key, only) =>
      find(key)?.pluginState.filter(
        (entry) => !only || (entry.node === only.node && only.keys.includes(entry.key)),
      ) ?? store.pluginState(key, only),
    async *eachPluginStateEntry(key, time) {
      yield* find(key)?.pluginState ?? store.eachPluginStateEntry(key, time);
    },
    snapshot: (read) => store.snapshot(read),
    rejects,
    eachReject,
    async rejectCounts(key) {
      if (hasOwnRejects(key)) return store.rejectCounts(key);
      const counts = { new: 0, tolerated: 0, dismissed: 0 };
      for await (const { status } of eachReject(key)) counts[status]++;
      return counts;
    },
    recentRejects: async (key, limit) =>
      (await rejects(key))
        .filter(({ status }) => status !== 'dismissed')
        .sort((a, b) => b.time - a.time)
        .slice(0, limit),
    async rejectedDocument(key, rejectKey) {
      const isStored = find(key)?.rejects === undefined || storedDocuments.get(labelOf(key))?.has(rejectKey);
      return isStored ? store.rejectedDocument(key, rejectKey) : '';
    },
    runs: (name, limit) => store.runs(name, limit),
  };
}
