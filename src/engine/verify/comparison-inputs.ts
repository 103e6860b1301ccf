import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import type { Window } from '../../plugin/cursor.js';
import type { ReadBack } from '../../plugin/read-back.js';
import type { Selection } from '../../plugin/reader.js';
import type { ReadContext } from '../../plugin/task.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { openPreview } from '../inspect/preview.js';
import { selectionFor, selectionForAll } from '../inspect/projection.js';
import type { Context } from '../runtime/context.js';
import { type RetryPolicy, retryReadOnly } from '../runtime/retry.js';
import { filterRows } from '../task/steps.js';

/** One stream's source and one of its destinations, ready to be compared. */
export interface Sides {
  context: Context;
  inspection: Inspection;
  target: Target;
  policy: RetryPolicy;
  keysOnly: boolean;
  window: Window | undefined;
  readBack: ReadBack;
  reading: ReadContext;
  /** What a run reads of each document, and what the scan must. */
  selection: Selection;
  scanned: Selection;
  /** Of the documents as read, those that should have a row: as the writer would get them, and their keys as read. */
  live(batch: Batch): Promise<{ rows: Batch; keys: Batch }[]>;
  keysOf(batch: Batch): Batch;
  /** Between the keys as read and as the writer gets them, which a step may have renamed. */
  asWritten(keys: Batch): Batch;
  asRead(keys: Batch): Batch;
}

function renaming(from: string[], to: string[]): (keys: Batch) => Batch {
  if (String(from) === String(to)) return (keys) => keys;
  return (keys) =>
    Batch.from(
      [...keys.rows()].map((key) => Object.fromEntries(to.map((name, index) => [name, key[from[index]!]]))),
    );
}

/** For a target with no `whyNotComparable`. Without a `window`, all that the job covers is compared. */
export async function openSides(
  context: Context,
  inspection: Inspection,
  target: Target,
  { keysOnly, window }: { keysOnly: boolean; window?: Window },
): Promise<Sides> {
  const { retryPolicy: policy, stream, survey } = inspection;
  const { node, shape, destination } = target;

  const { field = '', initial } = survey.cursor ?? {};
  const covered = initial === undefined ? window : { field, ...window, from: window?.from ?? initial };

  const [readBack, preview, collectors] = await Promise.all([
    retryReadOnly(policy, () => destination.readBack!({ keysOnly, window: covered })),
    openPreview(context, inspection, node.name),
    loadCollector(),
  ]);
  const selection = selectionForAll(inspection);
  const keysOf = (batch: Batch): Batch => collectors.keysOf(batch, stream.key);
  return {
    context,
    inspection,
    target,
    policy,
    keysOnly,
    readBack,
    selection,
    keysOf,
    window: covered,
    reading: preview.reading,
    scanned: keysOnly
      ? { ...selectionFor(inspection, new Map([[node.name, []]])), cursor: undefined }
      : selection,
    live: async (batch) =>
      (await preview.transform(batch)).map((piece) => {
        const { deleted } = piece.batch;
        const kept = deleted ? filterRows(piece, (row) => !deleted[row]) : piece;
        const read =
          kept.batch === batch ? batch : batch.select(kept.batch.offsets.map((_, row) => kept.origin(row)));
        return { rows: kept.batch, keys: keysOf(read) };
      }),
    asWritten: renaming(stream.key, shape.key),
    asRead: renaming(shape.key, stream.key),
  };
}
