import { isDeepStrictEqual } from 'node:util';
import { loadCollector } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { isHistoryLost, isToken, type Token } from '../../plugin/changes.js';
import { SyncError } from '../../plugin/errors.js';
import { DIGEST_BYTES } from '../../plugin/read-back.js';
import { findPlan } from '../../state/rules/commit.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import { windowStart } from '../../state/rules/window.js';
import { cursorWatermark } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import { contentFields, selectionForAll } from '../inspect/projection.js';
import type { ComparisonInputs } from './comparison-inputs.js';

/** The documents whose rows may differ without that being a fault, according to the saved state. */
export interface ExpectedDifferences {
  /** The keys of the stored rejects. */
  rejectedKeys: ReadonlySet<string>;
  /** Selects the source documents that the next run will send. */
  due(batch: Batch): Batch;
  /** Selects the key hashes that have a change which no run has delivered. Call it after reading the source. */
  undelivered(keyHashes: bigint[]): Promise<Set<bigint>>;
}

/** Call this before reading the rows that it is to explain, since a run may finish in between. */
export async function loadExpectedDifferences(
  { context: { store }, inspection, target }: ComparisonInputs,
  changedKeys: ChangedKeys,
): Promise<ExpectedDifferences> {
  const { saved, stream, survey, findings } = inspection;
  const { cursor } = survey;
  const delivered = inspection.keepsFingerprints ? await store.fingerprints(saved.key) : undefined;
  const { state } = await loadStream(store, saved.key);
  const onlyRejects: ExpectedDifferences = {
    rejectedKeys: new Set((await store.rejects(saved.key)).map(({ key }) => key)),
    due: (batch) => batch.select([]),
    undelivered: () => Promise.resolve(new Set()),
  };
  const everything: ExpectedDifferences = { ...onlyRejects, due: (batch) => batch };

  // A state that belongs to other data explains nothing.
  if (findings.some(({ rule }) => rule === 'state-identity')) return onlyRejects;
  if (destinationRecord(inspection.state, target.destination.endpoint).needsBackfill) return everything;

  const unfinished = findPlan(state, 'ordinary');
  const token = unfinished?.token ?? state.watermark;
  if (survey.token && isToken(token)) {
    const isLoading = unfinished && !unfinished.span;
    return {
      ...onlyRejects,
      undelivered: async (hashes) => (isLoading ? new Set(hashes) : changedKeys.select(token, hashes)),
    };
  }

  // Without a cursor, only an unfinished copy shows that more is to come.
  if (!unfinished && (state.watermark === null || !cursor)) return onlyRejects;
  const from = unfinished ? unfinished.from : cursor && windowStart(cursorWatermark(state), cursor);
  if (!cursor || from === undefined) return everything;

  const collector = (await loadCollector()).open({
    key: stream.key,
    fields: contentFields(selectionForAll(inspection)),
    cursor: { field: cursor.field, type: cursor.type, overlap: from },
    delivered,
    rejectedKeys: [],
  });
  return { ...onlyRejects, due: (batch) => collector.due(batch) };
}

/** Remembers which keys the change stream has named, so that it is not read again for each chunk of candidates. */
export class ChangedKeys {
  private from: Token | undefined;
  /** How far the change stream has been read. Undefined if its history is lost. */
  private reached: Token | undefined;
  /** The hashes of the keys that changed between the two tokens. */
  private hashes: BigUint64Array[] = [];

  constructor(private readonly inputs: ComparisonInputs) {}

  /** Returns those of `keyHashes` that have a change after `from`. */
  async select(from: Token, keyHashes: bigint[]): Promise<Set<bigint>> {
    const changed = new Set<bigint>();
    if (keyHashes.length === 0) return changed;
    if (!isDeepStrictEqual(this.from, from)) {
      this.from = this.reached = from;
      this.hashes = [];
    }
    if (this.reached) await this.read(this.reached);

    const asked = new Set(keyHashes);
    for (const hashes of this.hashes) for (const hash of hashes) if (asked.has(hash)) changed.add(hash);
    return changed;
  }

  private async read(from: Token): Promise<void> {
    const { context, inspection, readBack } = this.inputs;
    const { reader, stream, label } = inspection;
    try {
      const until = await reader.changes!.currentToken(stream.name);
      for await (const keys of reader.changes!.keys(stream.name, { from, until })) {
        // The keys are hashed as rows are, so that a deleted key is recognised in whatever form the table stores it.
        const digests = await readBack.digest(this.inputs.toWriterKeys(keys));
        this.hashes.push(
          BigUint64Array.from(keys.offsets.keys(), (row) => digests.readBigUInt64LE(row * DIGEST_BYTES)),
        );
        this.reached = (keys.marks.position as Token | undefined) ?? this.reached;
      }
    } catch (error) {
      if (!isHistoryLost(error)) throw error;
      this.reached = undefined;
      this.hashes = [];
      const message = `${SyncError.from(error).message} So changes since then count as differences.`;
      context.observer.log('warn', context.job.redact(message), { stream: label });
    }
  }
}
