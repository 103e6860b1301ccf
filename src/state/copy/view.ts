// The state as it would be once it is restored from the copy, for commands that must change nothing.
import { labelOf } from '../../plugin/state/label.js';
import type { RejectSummary, Revision, StateReader, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { toStoredState } from '../schema.js';
import { inMemoryJobValues } from '../store/job-values.js';
import { compareWithCopy, listGaps, type NewerStream } from './compare.js';
import { otherLiveHolder } from './holder.js';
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
  const comparison = await compareWithCopy(store, table, job);
  for (const gap of listGaps(comparison)) warn?.(gap);
  const holder = otherLiveHolder(comparison.copy, comparison.link.authors);
  const values = inMemoryJobValues(store);
  await restoreJobValues(values, job, comparison);

  const newer = new Map(comparison.streams.map((each) => [labelOf(each.key), each]));
  const find = (key: StreamKey): NewerStream | undefined =>
    key.job === job ? newer.get(labelOf(key)) : undefined;
  const mergedRejects = new Map(comparison.streams.map(({ key, rejects }) => [labelOf(key), rejects]));
  for (const { key, rejectKeys } of comparison.dismissals) {
    const dismissed = new Set(rejectKeys);
    const withStatus = (each: RejectSummary): RejectSummary =>
      dismissed.has(each.key) ? { ...each, status: 'dismissed' } : each;
    mergedRejects.set(labelOf(key), (await store.rejects(key)).map(withStatus));
  }
  const findRejects = (key: StreamKey): RejectSummary[] | undefined =>
    key.job === job ? mergedRejects.get(labelOf(key)) : undefined;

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
    rejects: async (key) => findRejects(key) ?? store.rejects(key),
    async *eachReject(key) {
      yield* findRejects(key) ?? store.eachReject(key);
    },
    async rejectCounts(key) {
      const rejects = findRejects(key);
      if (!rejects) return store.rejectCounts(key);
      const counts = { new: 0, tolerated: 0, dismissed: 0 };
      for (const { status } of rejects) counts[status]++;
      return counts;
    },
    recentRejects: async (key, limit) =>
      findRejects(key)
        ?.filter(({ status }) => status !== 'dismissed')
        .sort((a, b) => b.time - a.time)
        .slice(0, limit) ?? store.recentRejects(key, limit),
    rejectedDocument: async (key, rejectKey) =>
      find(key)?.storedDocuments.has(rejectKey) === false ? '' : store.rejectedDocument(key, rejectKey),
    runs: (name, limit) => store.runs(name, limit),
  };
}
