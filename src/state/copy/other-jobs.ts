// Loads the states of other jobs: those of the same state file, and those whose copies are in the same place.
import { labelOf } from '../../plugin/state/label.js';
import type { StateReader } from '../../plugin/state/store.js';
import type { OtherJobRow } from '../../plugin/state/table.js';
import type { StreamState } from '../schema.js';
import { loadStream } from '../store/revisions.js';
import { isCopyNewer } from './compare.js';
import { loadLink } from './link.js';
import { parseStreamRecord } from './records.js';

export interface OtherStream {
  job: string;
  state: StreamState;
  /** The statement that removes the job's copy. Absent if the state file knows the job, so that its name is enough to reset it. */
  removal?: string;
}

/**
 * `rows` are the copied records of other jobs' streams, and `label` keeps only the streams that have it. Where a stream is
 * both in the state file and in its copy, the newer one counts. Jobs that have one name but separate copies all count.
 */
export async function loadOtherStreams(
  store: StateReader,
  rows: readonly OtherJobRow[],
  { ownJob, label }: { ownJob: string; label: string | undefined },
): Promise<OtherStream[]> {
  const copied = rows.flatMap((row) => {
    const record = parseStreamRecord(row);
    return record ? { ...row, record } : [];
  });
  const unmatched = new Set(copied);
  const found: OtherStream[] = [];
  for (const job of (await store.jobs()).filter((name) => name !== ownJob)) {
    const link = await loadLink(store, job);
    const ownRecords = copied.filter((row) => row.job === job && row.copyId === link.place?.id);
    for (const key of await store.streams(job)) {
      if (label !== undefined && labelOf(key) !== label) continue;
      const row = ownRecords.find(({ name }) => name === labelOf(key));
      if (row) unmatched.delete(row);
      const isNewer = row && isCopyNewer(row.record, (await store.revisions(key, 1))[0], link);
      found.push({ job, state: isNewer ? row.record.newest.state : (await loadStream(store, key)).state });
    }
  }
  for (const { job, record, removal } of unmatched) found.push({ job, state: record.newest.state, removal });
  return found;
}
