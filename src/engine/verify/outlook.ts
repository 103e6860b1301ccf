import { loadCollector } from '../../job/plugins.js';
import type { Batch } from '../../plugin/batch.js';
import { planIn } from '../../state/commit.js';
import { loadStream } from '../../state/ledger.js';
import { windowStart } from '../../state/window.js';
import { contentFields } from '../inspect.js';
import type { Sides } from './sides.js';

/** What the state says of the documents that are not in the destination as they are in the source. */
export interface Outlook {
  /** The keys of the stored rejects. */
  rejected: ReadonlySet<string>;
  /** Of the documents as read, those that the next run will send. */
  due(batch: Batch): Batch;
}

const NOTHING = (batch: Batch): Batch => batch.select([]);

/** Must be taken before the rows that it is to explain are read: a run may finish in between. */
export async function outlookOf({ context: { store }, inspection, selection }: Sides): Promise<Outlook> {
  const { saved, stream, surveyed, findings } = inspection;
  const { cursor } = surveyed;
  const delivered = inspection.keepsFingerprints ? await store.fingerprints(saved.key) : undefined;
  const { state } = await loadStream(store, saved.key);
  const rejected = new Set((await store.rejects(saved.key)).map(({ key }) => key));

  const unfinished = planIn(state, 'ordinary');
  const isForeign = findings.some(({ rule }) => rule === 'state-identity');
  // Without a cursor, only an unfinished copy says that more is to come.
  if (isForeign || (!unfinished && (state.watermark === null || !cursor))) return { rejected, due: NOTHING };
  const from = unfinished ? unfinished.from : cursor && windowStart(state.watermark ?? undefined, cursor);
  if (!cursor || from === undefined) return { rejected, due: (batch) => batch };

  const collector = (await loadCollector()).open({
    key: stream.key,
    fields: contentFields(selection),
    cursor: { field: cursor.field, type: cursor.type, overlap: from },
    delivered,
    rejectedKeys: [],
  });
  return { rejected, due: (batch) => collector.due(batch) };
}
