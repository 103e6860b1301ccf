// The loop over a batch's rows that every built-in step uses.
import {
  Batch,
  type Rejection,
  RowError,
  type Shape,
  type Step,
  type StepResult,
} from '../../src/plugin/index.js';
import { toRejection } from '../common/write/rejection.js';
import { type Raw, rawDocument, rawRow, readEntries } from './bson/raw.js';

type Mapped = Raw | null;

export const isDeletion = (batch: Batch, row: number): boolean => batch.deleted?.[row] === 1;

/**
 * Maps each document. Null filters the row out, and a `RowError` rejects it. If no document changes, no bytes are
 * copied.
 */
export async function mapRaw(
  batch: Batch,
  map: (document: Raw, row: number) => Mapped | Promise<Mapped>,
): Promise<StepResult> {
  const documents: Buffer[] = [];
  const origins: number[] = [];
  const rejections: Rejection[] = [];
  let isChanged = false;
  for (let row = 0; row < batch.length; row++) {
    try {
      const document = rawRow(batch, row);
      const pending = map(document, row);
      const mapped = pending instanceof Promise ? await pending : pending;
      if (mapped === null) continue;
      isChanged ||= mapped !== document;
      documents.push(mapped.bytes);
      origins.push(row);
    } catch (error) {
      rejections.push({ row, ...toRejection(error) });
    }
  }
  const kept = batch.select(origins);
  if (!isChanged) return { batch: kept, origins, rejections };
  const { bytes, offsets } = Batch.from(documents);
  return { batch: new Batch(bytes, offsets, kept.marks, kept.deleted), origins, rejections };
}

export function keyOnly(document: Raw, key: readonly string[]): Raw {
  return rawDocument(readEntries(document).filter(([name]) => key.includes(name)));
}

/** Drops the rows that fail `test`. A deletion always passes, because it may hold only its key. */
export function filterStep(test: (document: Raw) => boolean): Step {
  return (batch) =>
    mapRaw(batch, (document, row) => (isDeletion(batch, row) || test(document) ? document : null));
}

/**
 * Edits each document. Deletions are edited too, since one may hold a whole document. If that fails, only its key is
 * passed on.
 */
export function editStep({ key }: Shape, edit: (document: Raw, isDeleted: boolean) => Raw): Step {
  return (batch) =>
    mapRaw(batch, (document, row) => {
      const isDeleted = isDeletion(batch, row);
      try {
        return edit(document, isDeleted);
      } catch (error) {
        if (!isDeleted || !(error instanceof RowError)) throw error;
        return edit(keyOnly(document, key), true);
      }
    });
}
