// Reads the source's side of a comparison.
import pLimit from 'p-limit';
import type { Batch } from '../../plugin/batch.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Selection, Slice } from '../../plugin/reader.js';
import { addTo } from '../../plugin/state/collector.js';
import { selectionFor, selectionForAll } from '../inspect/projection.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { ComparisonInputs, WriterRows } from './comparison-inputs.js';
import { keyHashesIn } from './join.js';

function selectionToCompare({ inspection, target, keysOnly }: ComparisonInputs): Selection {
  if (!keysOnly) return selectionForAll(inspection);
  return { ...selectionFor(inspection, new Map([[target.node.name, []]])), cursor: undefined };
}

export function splitSource({
  inspection,
  window,
}: Pick<ComparisonInputs, 'inspection' | 'window'>): Promise<Slice[]> {
  const { reader, stream, pipeline, retryPolicy } = inspection;
  return retryReadOnly(retryPolicy, () => reader.split(stream.name, { window, channels: pipeline.channels }));
}

/**
 * Gives every batch of the slices to `take`, through outages. A batch may come twice. `take` returns some counts for it,
 * and the result is their sum, in which each batch counts once.
 */
export async function readSlices<Name extends string>(
  inputs: ComparisonInputs,
  slices: readonly Pick<Slice, 'range'>[],
  stop: AbortSignal,
  take: (batch: Batch) => Promise<Record<Name, number>>,
): Promise<Partial<Record<Name, number>>> {
  const { reader, stream, pipeline, retryPolicy } = inputs.inspection;
  const selection = selectionToCompare(inputs);
  const total: Partial<Record<Name, number>> = {};
  await pLimit(pipeline.channels).map(slices, async ({ range }) => {
    let position: Json | undefined;
    let counts: Partial<Record<Name, number>> = {};
    await retryReadOnly(retryPolicy, async (reached) => {
      stop.throwIfAborted();
      if (position === undefined) counts = {};
      const request = { range, position, batchLimit: inputs.throttle.batchLimit, ...selection };
      for await (const batch of reader.read(stream.name, request, inputs.readContext)) {
        await inputs.throttle.pass(batch, stop);
        addTo(counts, await take(batch));
        stop.throwIfAborted();
        position = batch.marks.position ?? position;
        reached(position);
      }
    });
    addTo(total, counts);
  });
  return total;
}

/** The rows that these documents should have. A document that a step rejects should have one too, so its key stands in. */
export async function rowsWanted(inputs: ComparisonInputs, documents: Batch): Promise<WriterRows[]> {
  const { stored, rejected } = await inputs.expect(documents);
  if (rejected.size === 0) return stored;
  return [...stored, ...(await inputs.writerKeys(documents.select([...rejected.keys()])))];
}

/**
 * Finds the source's keys for these key hashes, where the key is derived and cannot be looked up. That takes a read of
 * the whole stream. With `countsDropped`, a document is found even if a step drops it.
 */
export async function searchKeys(
  inputs: ComparisonInputs,
  keyHashes: ReadonlySet<bigint>,
  countsDropped: boolean,
): Promise<Map<bigint, Buffer>> {
  const found = new Map<bigint, Buffer>();
  if (keyHashes.size === 0) return found;
  const slices = await splitSource({ inspection: inputs.inspection });
  await readSlices(inputs, slices, inputs.context.stop, async (batch) => {
    for (const { rows, keys } of await (countsDropped
      ? inputs.writerKeys(batch)
      : rowsWanted(inputs, batch))) {
      keyHashesIn(await inputs.readBack.digest(rows)).forEach((hash, row) => {
        if (keyHashes.has(hash)) found.set(hash, Buffer.from(keys.document(row)));
      });
    }
    return {};
  });
  return found;
}
