// The second half of a comparison: suspects are looked up again on both sides, and judged.
import { Batch } from '../../plugin/batch.js';
import { DIGEST_BYTES, type Mismatch, type Snapshot } from '../../plugin/read-back.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { Sides } from './comparison-inputs.js';
import { type Outlook, outlookOf } from './expected-differences.js';
import type { Suspect } from './join.js';

export const DIFFERENCES = ['missing', 'different', 'extra'] as const;

/** `pending` is what changed after the last run, and `rejected` what is in the dead letters. */
export type Kind = (typeof DIFFERENCES)[number] | 'pending' | 'rejected';

export interface Verdict extends Mismatch {
  kind: Kind;
  keyHash: bigint;
  /** Base64 of the key's BSON. */
  key: string;
}

/** A suspect's document as the source has it now. */
interface Found {
  key: string;
  isDue: boolean;
  /** Absent if it should have no row. */
  live?: { valueHash: bigint; mismatch: Mismatch | null };
}

const NO_MISMATCH: Mismatch = { fields: [], isInTheWay: false };

const UNTRACEABLE: Omit<Verdict, 'keyHash'> = {
  ...NO_MISMATCH,
  kind: 'extra',
  key: Batch.from([{}]).bytes.toString('base64'),
  reason: 'no document can have its key, so it must be deleted by hand',
  isMisfit: true,
};

function keyTexts(keys: Batch): string[] {
  return Array.from(keys.offsets, (_, row) => keys.document(row).toString('base64'));
}

/** With its keys as the source spells them. */
async function snapshotOf(sides: Sides, suspects: readonly Suspect[]): Promise<Snapshot> {
  const stored = await sides.readBack.snapshot(suspects.map(({ keyHash }) => keyHash));
  for (const [hash, candidates] of stored.keys) {
    const keys = sides.asRead(Batch.from(candidates));
    stored.keys.set(
      hash,
      candidates.map((_, row) => keys.document(row)),
    );
  }
  return stored;
}

/** By key hash. */
async function lookUp(
  sides: Sides,
  keys: Buffer[],
  stored: Snapshot,
  outlook: Outlook,
): Promise<Map<bigint, Found>> {
  const { inspection, readBack, selection } = sides;
  const found = new Map<bigint, Found>();
  for await (const batch of inspection.reader.lookup!(inspection.stream.name, Batch.from(keys), selection)) {
    const due = new Set(keyTexts(sides.keysOf(outlook.due(batch))));
    const enter = async (rows: Batch, read: Batch, mismatches?: (Mismatch | null)[]): Promise<void> => {
      const digests = await readBack.digest(rows);
      keyTexts(read).forEach((key, row) => {
        const [keyHash, valueHash] = [0, 8].map((at) => digests.readBigUInt64LE(row * DIGEST_BYTES + at));
        const live = mismatches && { valueHash: valueHash!, mismatch: mismatches[row]! };
        // Of two documents that would share a row, the one that has it answers for it.
        if (found.get(keyHash!)?.live?.mismatch !== null)
          found.set(keyHash!, { key, isDue: due.has(key), live });
      });
    };
    const live = await sides.live(batch);
    if (live[0]?.rows !== batch) await enter(sides.asWritten(sides.keysOf(batch)), sides.keysOf(batch));
    for (const { rows, keys: read } of live) await enter(rows, read, await stored.compare(rows));
  }
  return found;
}

function judge(
  sides: Sides,
  { keyHash, source }: Suspect,
  now: Found | undefined,
  stored: Snapshot,
  outlook: Outlook,
): Verdict | undefined {
  const candidates = stored.keys.get(keyHash);
  if (!now && candidates?.length === 0) return { ...UNTRACEABLE, keyHash };
  const storedKey = candidates?.[0];
  const mismatch = now?.live ? now.live.mismatch : storedKey && NO_MISMATCH;
  if (!mismatch) return undefined;
  const key = now?.key ?? storedKey!.toString('base64');
  // A document that the scan did not meet may have been there all along, outside the window.
  const hasChanged = (source !== undefined || !sides.window) && source?.valueHash !== now?.live?.valueHash;
  const difference = !now?.live ? 'extra' : candidates ? 'different' : 'missing';
  const kind =
    outlook.rejected.has(key) && now ? 'rejected' : hasChanged || now?.isDue ? 'pending' : difference;
  return { ...mismatch, kind, keyHash, key };
}

/**
 * Gives a verdict for each suspect that still disagrees. The order matters while writes go on: state, destination,
 * source, change stream. A document that the state then calls delivered has not changed since, so its row must be equal.
 */
export function confirm(sides: Sides, suspects: readonly Suspect[], fixed?: Outlook): Promise<Verdict[]> {
  return retryReadOnly(sides.policy, async () => {
    const outlook = fixed ?? (await outlookOf(sides));
    const stored = await snapshotOf(sides, suspects);
    const keys = suspects.flatMap(({ keyHash, source }) => source?.key ?? stored.keys.get(keyHash) ?? []);
    const found = await lookUp(sides, keys, stored, outlook);
    const verdicts = suspects.flatMap(
      (suspect) => judge(sides, suspect, found.get(suspect.keyHash), stored, outlook) ?? [],
    );
    const open = verdicts.filter(({ kind }) => kind !== 'pending' && kind !== 'rejected');
    const announced = await outlook.announced(open.map(({ keyHash }) => keyHash));
    return verdicts.map((each) => (announced.has(each.keyHash) ? { ...each, kind: 'pending' } : each));
  });
}
