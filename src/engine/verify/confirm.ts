// The second half of a comparison: each candidate is looked up again on both sides, and gets a verdict.
import { Batch } from '../../plugin/batch.js';
import { DIGEST_BYTES, type Mismatch, type Snapshot } from '../../plugin/read-back.js';
import { selectionForAll } from '../inspect/projection.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import type { ExpectedDifferences } from './expected-differences.js';
import type { Candidate } from './join.js';

/** `pending` means that the document has changed since the last run, and `rejected` that it is a stored reject. */
export type VerdictKind = 'missing' | 'different' | 'extra' | 'pending' | 'rejected';

export interface Verdict extends Mismatch {
  kind: VerdictKind;
  keyHash: bigint;
  /** Base64 of the key's BSON. */
  key: string;
}

/** A candidate's document as the source has it now. */
interface CurrentDocument {
  key: string;
  /** Whether the next run will send it. */
  isDue: boolean;
  /** The row that it should have, compared with the stored one. Absent if it should have none. */
  row?: { valueHash: bigint; mismatch: Mismatch | null };
}

const NO_MISMATCH: Mismatch = { fields: [], isInTheWay: false };

/** The verdict for a row whose key cannot be converted back to a source key. */
const UNTRACEABLE: Omit<Verdict, 'keyHash'> = {
  ...NO_MISMATCH,
  kind: 'extra',
  key: Batch.from([{}]).bytes.toString('base64'),
  reason: 'no document can have its key, so it must be deleted by hand',
  cannotBeRepaired: true,
};

export function isDifference({ kind }: Verdict): boolean {
  return kind !== 'pending' && kind !== 'rejected';
}

function documentsIn(batch: Batch): Buffer[] {
  return Array.from(batch.offsets, (_, row) => batch.document(row));
}

function encodeKeys(keys: Batch): string[] {
  return documentsIn(keys).map((key) => key.toString('base64'));
}

/** Returns the documents by key hash. */
async function lookUpDocuments(
  inputs: ComparisonInputs,
  keys: Buffer[],
  stored: Snapshot,
  expected: ExpectedDifferences,
): Promise<Map<bigint, CurrentDocument>> {
  const { inspection, readBack } = inputs;
  const { reader, stream } = inspection;
  const found = new Map<bigint, CurrentDocument>();
  for await (const batch of reader.lookup!(stream.name, Batch.from(keys), selectionForAll(inspection))) {
    const due = new Set(encodeKeys(inputs.extractKeys(expected.due(batch))));
    const add = async (rows: Batch, sourceKeys: Batch, mismatches?: (Mismatch | null)[]): Promise<void> => {
      const digests = await readBack.digest(rows);
      for (const [index, key] of encodeKeys(sourceKeys).entries()) {
        const keyHash = digests.readBigUInt64LE(index * DIGEST_BYTES);
        const valueHash = digests.readBigUInt64LE(index * DIGEST_BYTES + 8);
        const row = mismatches && { valueHash, mismatch: mismatches[index]! };
        // If two documents would share a row, the one that matches the stored row is kept.
        if (found.get(keyHash)?.row?.mismatch !== null) found.set(keyHash, { key, isDue: due.has(key), row });
      }
    };
    const outputs = await inputs.expectedRows(batch);
    if (outputs[0]?.rows !== batch) {
      // The steps may have dropped documents, so all are first added as having no row.
      const allKeys = inputs.extractKeys(batch);
      await add(inputs.toWriterKeys(allKeys), allKeys);
    }
    for (const output of outputs) await add(output.rows, output.keys, await stored.compare(output.rows));
  }
  return found;
}

/**
 * Returns a verdict for each candidate that still differs. While writes go on, the order of the reads matters: first the
 * state (`expected`), then the destination, the source and the change stream. If the state then says that a document was
 * delivered, it has not changed since, so its row must be equal.
 */
export async function confirm(
  inputs: ComparisonInputs,
  candidates: readonly Candidate[],
  expected: ExpectedDifferences,
): Promise<Verdict[]> {
  const stored = await inputs.readBack.snapshot(candidates.map(({ keyHash }) => keyHash));
  for (const [hash, keys] of stored.keys)
    stored.keys.set(hash, documentsIn(inputs.toSourceKeys(Batch.from(keys))));
  const keys = candidates.flatMap(({ keyHash, source }) => source?.key ?? stored.keys.get(keyHash) ?? []);
  const documents = await lookUpDocuments(inputs, keys, stored, expected);

  const verdicts = candidates.flatMap(({ keyHash, source }): Verdict | [] => {
    const document = documents.get(keyHash);
    const storedKeys = stored.keys.get(keyHash);
    if (!document && storedKeys?.length === 0) return { ...UNTRACEABLE, keyHash };
    const storedKey = storedKeys?.[0];
    const mismatch = document?.row ? document.row.mismatch : storedKey && NO_MISMATCH;
    if (!mismatch) return [];

    const verdict = { ...mismatch, keyHash, key: document?.key ?? storedKey!.toString('base64') };
    if (document && expected.rejectedKeys.has(verdict.key)) return { ...verdict, kind: 'rejected' };
    // A document that the scan did not find may have been there all along, outside the window.
    const wasScanned = source !== undefined || !inputs.window;
    const hasChanged = wasScanned && source?.valueHash !== document?.row?.valueHash;
    if (hasChanged || document?.isDue) return { ...verdict, kind: 'pending' };
    if (!document?.row) return { ...verdict, kind: 'extra' };
    return { ...verdict, kind: storedKeys ? 'different' : 'missing' };
  });

  const changed = await expected.undelivered(verdicts.filter(isDifference).map(({ keyHash }) => keyHash));
  return verdicts.map((each) => (changed.has(each.keyHash) ? { ...each, kind: 'pending' } : each));
}
