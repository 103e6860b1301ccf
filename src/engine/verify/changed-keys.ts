import { isDeepStrictEqual } from 'node:util';
import { isHistoryLost, type Token } from '../../plugin/changes.js';
import { SyncError } from '../../plugin/errors.js';
import { DIGEST_BYTES } from '../../plugin/read-back.js';
import type { Sides } from './comparison-inputs.js';

/** The hashes of the keys that changed between two tokens, at 8 bytes each. */
interface Heard {
  from: Token;
  /** Null if the history is lost. */
  reached: Token | null;
  hashes: BigUint64Array[];
}

/** A comparison asks once for each chunk of suspects, and must not read the same changes each time. */
const HEARD = new WeakMap<Sides, Heard>();

async function readOn(sides: Sides, heard: Heard, from: Token): Promise<void> {
  const { context, inspection, readBack } = sides;
  const { reader, stream } = inspection;
  try {
    const until = await reader.changes!.present(stream.name);
    for await (const keys of reader.changes!.keys(stream.name, { from, until })) {
      // Hashed as rows are, so that a deleted key is known however the table spells it.
      const digests = await readBack.digest(sides.asWritten(keys));
      heard.hashes.push(
        BigUint64Array.from(keys.offsets.keys(), (row) => digests.readBigUInt64LE(row * DIGEST_BYTES)),
      );
      heard.reached = (keys.marks.position as Token | undefined) ?? heard.reached;
    }
  } catch (error) {
    if (!isHistoryLost(error)) throw error;
    Object.assign(heard, { reached: null, hashes: [] });
    const message = `${SyncError.from(error).message} So changes since then count as differences.`;
    context.observer.log('warn', context.job.redact(message), { stream: inspection.label });
  }
}

/** Those of `keyHashes` that have a change after `from`. */
export async function changedAmong(sides: Sides, from: Token, keyHashes: bigint[]): Promise<Set<bigint>> {
  const changed = new Set<bigint>();
  if (keyHashes.length === 0) return changed;
  let heard = HEARD.get(sides);
  if (!heard || !isDeepStrictEqual(heard.from, from))
    HEARD.set(sides, (heard = { from, reached: from, hashes: [] }));
  if (heard.reached) await readOn(sides, heard, heard.reached);

  const asked = new Set(keyHashes);
  for (const hashes of heard.hashes) for (const hash of hashes) if (asked.has(hash)) changed.add(hash);
  return changed;
}
