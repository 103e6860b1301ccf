import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import type { ReadBack, ReadBackRequest } from '../../plugin/read-back.js';
import type { ReadContext } from '../../plugin/task.js';
import type { Rejection } from '../../plugin/writer.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { openPreview, type PreviewOptions } from '../inspect/preview.js';
import type { Context } from '../runtime/context.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { Throttle } from '../runtime/throttle.js';
import { filterRows, type TracedBatch } from '../task/steps.js';

export type ComparisonContext = Pick<Context, 'job' | 'plugins' | 'store' | 'observer' | 'stop'>;

export interface ComparisonRequest extends ReadBackRequest, Pick<PreviewOptions, 'getState'> {
  throttle: Throttle;
}

/** Documents in the form that a writer gets, each with its key as the source has it. */
export interface WriterRows extends Pick<TracedBatch, 'origin'> {
  rows: Batch;
  keys: Batch;
}

/** What the steps make of a batch of source documents. Row numbers are those of that batch. */
export interface Expectation {
  /** The rows that the writer would store. */
  stored: WriterRows[];
  /** The documents that are marked as deleted. */
  flagged: Set<number>;
  /** The documents that a step rejects. */
  rejected: Map<number, Rejection>;
}

/** One stream's source and one of its destinations, ready to be compared. */
export interface ComparisonInputs extends ComparisonRequest {
  context: ComparisonContext;
  inspection: Inspection;
  target: Target;
  readBack: ReadBack;
  readContext: ReadContext;
  expect(documents: Batch): Promise<Expectation>;
  /** Reduces source documents to their keys. */
  extractKeys(documents: Batch): Batch;
  /** The keys that these documents have at the writer, also those of the documents that a step drops. */
  writerKeys(documents: Batch): Promise<WriterRows[]>;
  /** Gives keys of the writer the source's names again. It cannot undo a step that derives the key. */
  toSourceKeys(keys: Batch): Batch;
}

function renameFields(keys: Batch, from: string[], to: string[]): Batch {
  if (String(from) === String(to)) return keys;
  return Batch.from(
    [...keys.rows()].map((key) => Object.fromEntries(to.map((name, index) => [name, key[from[index]!]]))),
  );
}

/** The caller has checked `whyNotComparable`. Without a window, everything that the job covers is compared. */
export async function openComparison(
  context: ComparisonContext,
  inspection: Inspection,
  target: Target,
  request: ComparisonRequest,
): Promise<ComparisonInputs> {
  const { retryPolicy, stream, survey } = inspection;
  const { node, shape, destination } = target;
  const { keysOnly, window: asked, getState, throttle } = request;
  const { field = '', initial } = survey.cursor ?? {};
  const window = initial === undefined ? asked : { field, ...asked, from: asked?.from ?? initial };

  const [readBack, preview, collector] = await Promise.all([
    retryReadOnly(retryPolicy, () => destination.readBack!({ keysOnly, window })),
    openPreview(context, inspection, node.name, { getState }),
    loadCollector(),
  ]);
  const extractKeys = (documents: Batch): Batch => collector.keysOf(documents, stream.key);
  const withKeys = (documents: Batch, traced: TracedBatch): WriterRows => {
    const { batch: rows } = traced;
    const origin = (row: number): number => traced.origin(row);
    const sources =
      rows === documents ? documents : documents.select(rows.offsets.map((_, row) => origin(row)));
    return { rows, origin, keys: extractKeys(sources) };
  };

  async function expect(documents: Batch): Promise<Expectation> {
    const { outputs, rejections } = await preview.transform(documents);
    const flagged = new Set<number>();
    const rejected = new Map(rejections.map((rejection) => [rejection.row, rejection]));
    const stored = outputs.map((traced) => {
      const { deleted } = traced.batch;
      deleted?.forEach((flag, row) => flag && flagged.add(traced.origin(row)));
      return withKeys(documents, deleted ? filterRows(traced, (row) => !deleted[row]) : traced);
    });
    // A document that one branch rejects may still reach the writer through another.
    if (rejected.size > 0)
      for (const { rows, origin } of stored)
        for (const row of rows.offsets.keys()) rejected.delete(origin(row));
    return { stored, flagged, rejected };
  }

  async function writerKeys(documents: Batch): Promise<WriterRows[]> {
    if (shape.keyIsDerived) {
      // Every step passes a deletion on, and changes its key as it would change the document's.
      const { outputs } = await preview.transform(documents.deleting(() => true));
      return outputs.map((traced) => withKeys(documents, traced));
    }
    const keys = extractKeys(documents);
    return [{ rows: renameFields(keys, stream.key, shape.key), keys, origin: (row) => row }];
  }

  return {
    context,
    inspection,
    target,
    keysOnly,
    window,
    getState,
    throttle,
    readBack,
    readContext: preview.reading,
    expect,
    extractKeys,
    writerKeys,
    toSourceKeys: (keys) => renameFields(keys, shape.key, stream.key),
  };
}
