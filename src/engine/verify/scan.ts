// The first half of a comparison: one pass over each side, which finds the few keys that need a closer look.
import type { Batch } from '../../plugin/batch.js';
import { DIGEST_BYTES, type ReadBack } from '../../plugin/read-back.js';
import type { KeyRange } from '../../plugin/reader.js';
import { LinkedAbortController } from '../runtime/abort.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import { type Candidate, findCandidates } from './join.js';
import { readSlices, rowsWanted, splitSource } from './source.js';
import { Spill } from './spill.js';

const DOCUMENTS_PER_BUCKET = 100_000;
/** This many allow for a source that cannot estimate its size. */
const MIN_BUCKETS = 64;
const MAX_BUCKETS = 4096;
/** Up to this many documents, each side is held in memory. More need a temporary file, and then a small buffer is enough. */
const DOCUMENTS_IN_MEMORY = 700_000;
const MEMORY_BYTES = 32 * 1024 * 1024;
const BUFFER_BYTES = 4 * 1024 * 1024;
export const CANDIDATES_PER_CHUNK = 10_000;

/** What a scan covers. Without `range` and `documents`, that is the whole stream. */
export interface Part {
  range?: KeyRange;
  /** Documents that the caller has just read. Only the rows with their keys are looked at. */
  documents?: Batch;
  /** Looks only at the rows whose keys the source has, however many others the destination keeps. */
  skipsOtherRows?: boolean;
}

export interface Scan {
  /** How many documents the source has, and how many of them should have a row. */
  read: number;
  wanted: number;
  rows: number;
  /** Yields the candidates in chunks. Each call yields the same ones. */
  candidates(): Generator<Candidate[]>;
}

/** Groups candidates into as many as are looked up at once. */
export function* inChunks(candidates: Iterable<Candidate>): Generator<Candidate[]> {
  const chunk: Candidate[] = [];
  for (const candidate of candidates)
    if (chunk.push(candidate) === CANDIDATES_PER_CHUNK) yield chunk.splice(0);
  if (chunk.length > 0) yield chunk;
}

/** Scans both sides, and keeps the result until `use` has finished. */
export async function withScan<Result>(
  inputs: ComparisonInputs,
  { range, documents, skipsOtherRows = documents !== undefined }: Part,
  use: (scan: Scan) => Promise<Result>,
): Promise<Result> {
  const { context, inspection, window, keysOnly, readBack } = inputs;
  const { reader, retryPolicy } = inspection;
  const inRange = range && [{ range: reader.keyRanges!.slice(range, window), estimate: 0 }];
  const slices = documents ? [] : (inRange ?? (await splitSource(inputs)));
  const expected = slices.reduce((sum, { estimate }) => sum + estimate, 0);
  context.observer.progress(0, expected);

  const buckets = Math.min(MAX_BUCKETS, Math.max(MIN_BUCKETS, Math.ceil(expected / DOCUMENTS_PER_BUCKET)));
  const memory = expected > DOCUMENTS_IN_MEMORY ? BUFFER_BYTES : MEMORY_BYTES;
  const source = new Spill(buckets, memory);
  let destination = new Spill(buckets, memory);
  // If one read fails, this ends the others. They must add nothing to a spill that is closed.
  const abort = new LinkedAbortController(context.stop);
  const { signal } = abort;
  const scan: Scan = { read: 0, wanted: 0, rows: 0, candidates: () => inChunks(byBucket()) };

  async function addRows(only: Parameters<ReadBack['rows']>[0]): Promise<void> {
    for await (const digests of readBack.rows(only)) {
      signal.throwIfAborted();
      destination.add(digests);
      scan.rows += digests.length / DIGEST_BYTES;
    }
  }

  /** A retry starts again from nothing. */
  function addAllRows(): Promise<void> {
    signal.throwIfAborted();
    destination.close();
    destination = new Spill(buckets, memory);
    scan.rows = 0;
    return addRows(range && { range });
  }

  async function addDocuments(batch: Batch): Promise<Pick<Scan, 'read' | 'wanted'>> {
    const wanted = await rowsWanted(inputs, batch);
    for (const { rows, keys } of wanted) {
      const digests = await readBack.digest(rows);
      signal.throwIfAborted();
      source.add(digests, keys);
    }
    if (skipsOtherRows) {
      // The row of a document that the steps drop is wanted too, unless its key could not be looked up again.
      for (const { rows } of inputs.target.shape.keyIsDerived ? wanted : await inputs.writerKeys(batch))
        await addRows({ keys: rows });
    }
    context.observer.progress(batch.length, 0);
    return { read: batch.length, wanted: wanted.reduce((sum, { rows }) => sum + rows.length, 0) };
  }

  function* byBucket(): Generator<Candidate> {
    for (let bucket = 0; bucket < buckets; bucket++)
      yield* findCandidates(source.read(bucket), destination.read(bucket), keysOnly);
  }

  try {
    const [counts] = await Promise.all([
      documents
        ? retryReadOnly(retryPolicy, () => addDocuments(documents))
        : readSlices(inputs, slices, signal, addDocuments),
      skipsOtherRows || retryReadOnly(retryPolicy, addAllRows),
    ]);
    return await use(Object.assign(scan, counts));
  } finally {
    abort.abort();
    source.close();
    destination.close();
  }
}
