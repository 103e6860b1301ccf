import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import type { ReadBack, ReadBackRequest } from '../../plugin/read-back.js';
import type { ReadContext } from '../../plugin/task.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { openPreview } from '../inspect/preview.js';
import type { Context } from '../runtime/context.js';
import { retryReadOnly } from '../runtime/retry.js';
import { filterRows } from '../task/steps.js';

export type ComparisonContext = Pick<Context, 'job' | 'plugins' | 'store' | 'observer' | 'stop'>;

/** One stream's source and one of its destinations, ready to be compared. */
export interface ComparisonInputs extends ReadBackRequest {
  context: ComparisonContext;
  inspection: Inspection;
  target: Target;
  readBack: ReadBack;
  readContext: ReadContext;
  /** Takes source documents through the steps. Returns the rows that the writer would store, with their source keys. */
  expectedRows(batch: Batch): Promise<{ rows: Batch; keys: Batch }[]>;
  /** Reduces source documents to their keys. */
  extractKeys(batch: Batch): Batch;
  /** A step may rename the key's fields. These two convert keys between the source's names and the writer's. */
  toWriterKeys(keys: Batch): Batch;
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
  { keysOnly, window: asked }: ReadBackRequest,
): Promise<ComparisonInputs> {
  const { retryPolicy, stream, survey } = inspection;
  const { node, shape, destination } = target;
  const { field = '', initial } = survey.cursor ?? {};
  const window = initial === undefined ? asked : { field, ...asked, from: asked?.from ?? initial };

  const [readBack, preview, collector] = await Promise.all([
    retryReadOnly(retryPolicy, () => destination.readBack!({ keysOnly, window })),
    openPreview(context, inspection, node.name),
    loadCollector(),
  ]);
  const extractKeys = (batch: Batch): Batch => collector.keysOf(batch, stream.key);
  return {
    context,
    inspection,
    target,
    keysOnly,
    window,
    readBack,
    readContext: preview.reading,
    expectedRows: async (batch) =>
      (await preview.transform(batch)).map((traced) => {
        const { deleted } = traced.batch;
        const kept = deleted ? filterRows(traced, (row) => !deleted[row]) : traced;
        const documents =
          kept.batch === batch ? batch : batch.select(kept.batch.offsets.map((_, row) => kept.origin(row)));
        return { rows: kept.batch, keys: extractKeys(documents) };
      }),
    extractKeys,
    toWriterKeys: (keys) => renameFields(keys, stream.key, shape.key),
    toSourceKeys: (keys) => renameFields(keys, shape.key, stream.key),
  };
}
