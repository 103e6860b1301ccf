import type { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import type { Sink, WriteResult } from '../../plugin/writer.js';

/** Stores a batch's documents, and deletes those that are flagged. A key is in it once, so the order is free. */
export async function writeBatch(sink: Sink, batch: Batch): Promise<WriteResult> {
  const { kept, deleted } = batch.split();
  if (deleted.length > 0) {
    if (!sink.delete) throw new SyncError('permanent', "The job's writer cannot delete rows.");
    await sink.delete(deleted);
  }
  const result = kept.length > 0 ? await sink.write(kept) : {};
  if (deleted.length === 0 || !result.rejections?.length) return result;
  const rows = new Map(Array.from(batch.offsets, (offset, row) => [offset, row]));
  const rejections = result.rejections.map((each) => ({ ...each, row: rows.get(kept.offsets[each.row]!)! }));
  return { ...result, rejections };
}
