// The first half of a comparison: one pass over each side, which finds the few keys that need a closer look.
import pLimit from 'p-limit';
import type { Json } from '../../plugin/helpers/json.js';
import { DIGEST_BYTES } from '../../plugin/read-back.js';
import type { Slice } from '../../plugin/reader.js';
import { selectionFor, selectionForAll } from '../inspect/projection.js';
import { LinkedAbortController } from '../runtime/abort.js';
import { retryReadOnly } from '../runtime/retry.js';
import { Throttle } from '../runtime/throttle.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import { type Candidate, findCandidates } from './join.js';
import { Spill } from './spill.js';

const DOCUMENTS_PER_BUCKET = 100_000;
/** This many allow for a source that cannot estimate its size. */
const MIN_BUCKETS = 64;
const MAX_BUCKETS = 4096;
const CANDIDATES_PER_CHUNK = 10_000;

interface Scan {
  /** How many documents the source has, and how many rows the destination has. */
  documents: number;
  rows: number;
  /** Yields the candidates in chunks. Each call yields the same ones. */
  candidates(): Generator<Candidate[]>;
}

/** Scans both sides, and keeps the result until `use` has finished. */
export async function withScan(inputs: ComparisonInputs, use: (scan: Scan) => Promise<void>): Promise<void> {
  const { context, inspection, window, keysOnly, readBack } = inputs;
  const { reader, stream, retryPolicy } = inspection;
  const { channels } = inspection.pipeline;
  const slices = await retryReadOnly(retryPolicy, () => reader.split(stream.name, { window, channels }));
  const expected = slices.reduce((sum, { estimate }) => sum + estimate, 0);
  context.observer.progress(0, expected);

  const buckets = Math.min(MAX_BUCKETS, Math.max(MIN_BUCKETS, Math.ceil(expected / DOCUMENTS_PER_BUCKET)));
  const source = new Spill(buckets);
  let destination = new Spill(buckets);
  const throttle = new Throttle(context.job.speed);
  // If one read fails, this ends the others. They must add nothing to a spill that is closed.
  const abort = new LinkedAbortController(context.stop);
  const { signal } = abort;
  const selection = keysOnly
    ? { ...selectionFor(inspection, new Map([[inputs.target.node.name, []]])), cursor: undefined }
    : selectionForAll(inspection);
  const scan: Scan = { documents: 0, rows: 0, candidates };

  async function readDestination(): Promise<void> {
    signal.throwIfAborted();
    // A retry starts again from nothing.
    destination.close();
    destination = new Spill(buckets);
    scan.rows = 0;
    for await (const digests of readBack.rows()) {
      signal.throwIfAborted();
      destination.add(digests);
      scan.rows += digests.length / DIGEST_BYTES;
    }
  }

  async function readSlice({ range }: Slice): Promise<void> {
    let position: Json | undefined;
    let documents = 0;
    await retryReadOnly(retryPolicy, async (reached) => {
      signal.throwIfAborted();
      if (position === undefined) documents = 0;
      const request = { range, position, batchLimit: throttle.batchLimit, ...selection };
      for await (const batch of reader.read(stream.name, request, inputs.readContext)) {
        if (throttle.isActive) await throttle.wait(batch.length, batch.bytes.length, signal);
        for (const { rows, keys } of await inputs.expectedRows(batch)) {
          const digests = await readBack.digest(rows);
          signal.throwIfAborted();
          source.add(digests, keys);
          documents += rows.length;
        }
        signal.throwIfAborted();
        position = batch.marks.position ?? position;
        reached(position);
        context.observer.progress(batch.length, 0);
      }
    });
    scan.documents += documents;
  }

  function* candidates(): Generator<Candidate[]> {
    const chunk: Candidate[] = [];
    for (let bucket = 0; bucket < buckets; bucket++) {
      for (const candidate of findCandidates(source.read(bucket), destination.read(bucket), keysOnly)) {
        if (candidate.source || readBack.keepsToWindow) chunk.push(candidate);
        if (chunk.length === CANDIDATES_PER_CHUNK) yield chunk.splice(0);
      }
    }
    if (chunk.length > 0) yield chunk;
  }

  try {
    await Promise.all([retryReadOnly(retryPolicy, readDestination), pLimit(channels).map(slices, readSlice)]);
    await use(scan);
  } finally {
    abort.abort();
    source.close();
    destination.close();
  }
}
