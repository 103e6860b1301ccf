import { loadCollector } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { isToken } from '../../plugin/changes.js';
import { findPlan } from '../../state/rules/commit.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import { windowStart } from '../../state/rules/window.js';
import { cursorWatermark } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import { contentFields } from '../inspect/projection.js';
import { changedAmong } from './changed-keys.js';
import type { Sides } from './comparison-inputs.js';

/** What the state says of the documents that are not in the destination as they are in the source. */
export interface Outlook {
  /** The keys of the stored rejects. */
  rejected: ReadonlySet<string>;
  /** Of the documents as read, those that the next run will send. */
  due(batch: Batch): Batch;
  /** Of these key hashes, those that the change stream has yet to deliver. To be asked after the source was read. */
  announced(keyHashes: bigint[]): Promise<Set<bigint>>;
}

const NOTHING = (batch: Batch): Batch => batch.select([]);

/** Must be taken before the rows that it is to explain are read: a run may finish in between. */
export async function outlookOf(sides: Sides): Promise<Outlook> {
  const {
    context: { store },
    inspection,
    selection,
  } = sides;
  const { saved, stream, survey, findings } = inspection;
  const { cursor } = survey;
  const delivered = inspection.keepsFingerprints ? await store.fingerprints(saved.key) : undefined;
  const { state } = await loadStream(store, saved.key);
  const rejected = new Set((await store.rejects(saved.key)).map(({ key }) => key));

  const unfinished = findPlan(state, 'ordinary');
  const isForeign = findings.some(({ rule }) => rule === 'state-identity');
  const settled: Outlook = { rejected, due: NOTHING, announced: () => Promise.resolve(new Set()) };
  if (isForeign) return settled;
  if (destinationRecord(inspection.state, sides.target.destination.endpoint).needsBackfill)
    return { ...settled, due: (batch) => batch };

  const token = unfinished?.token ?? state.watermark;
  if (survey.token && isToken(token)) {
    const isLoading = unfinished && !unfinished.span;
    return {
      rejected,
      due: NOTHING,
      announced: (hashes) =>
        isLoading ? Promise.resolve(new Set(hashes)) : changedAmong(sides, token, hashes),
    };
  }

  // Without a cursor, only an unfinished copy says that more is to come.
  if (!unfinished && (state.watermark === null || !cursor)) return settled;
  const from = unfinished ? unfinished.from : cursor && windowStart(cursorWatermark(state), cursor);
  if (!cursor || from === undefined) return { ...settled, due: (batch) => batch };

  const collector = (await loadCollector()).open({
    key: stream.key,
    fields: contentFields(selection),
    cursor: { field: cursor.field, type: cursor.type, overlap: from },
    delivered,
    rejectedKeys: [],
  });
  return { ...settled, due: (batch) => collector.due(batch) };
}
