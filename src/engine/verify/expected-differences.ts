import { isDeepStrictEqual } from 'node:util';
import { loadCollector } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { isHistoryLost, isToken, type Token } from '../../plugin/changes.js';
import type { CursorValue } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import type { Fingerprints } from '../../plugin/state/collector.js';
import type { RejectSummary } from '../../plugin/state/store.js';
import { findPlan } from '../../state/rules/commit.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import { windowStart } from '../../state/rules/window.js';
import { cursorWatermark, EMPTY_STATE, type StreamState } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import type { Inspection } from '../inspect/inspection.js';
import { contentFields, selectionForAll } from '../inspect/projection.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import { keyHashesIn } from './join.js';

/** The documents whose rows may differ without that being a fault, according to the saved state. */
export interface ExpectedDifferences {
  /** Whether the source document with this key is a stored reject, and has not changed since. */
  isRejected(key: string, document: Buffer): boolean;
  /** Selects the source documents that the next run will send. */
  due(batch: Batch): Batch;
  /** Selects the key hashes that have a change which no run has delivered. Call it after reading the source. */
  undelivered(keyHashes: bigint[]): Promise<Set<bigint>>;
}

/** What the saved state says about one destination. */
interface Delivery {
  state: StreamState;
  /** Whether the destination has yet to receive the documents behind the watermark. */
  needsBackfill: boolean;
  delivered: Fingerprints | undefined;
  findReject(key: string): RejectSummary | undefined;
  /** Replaces the start of the next window. Documents below it are then never due. */
  dueFrom?: CursorValue;
}

/** Call this before reading the rows that it is to explain, since a run may finish in between. */
export async function loadExpectedDifferences(
  inputs: ComparisonInputs,
  changedKeys: ChangedKeys,
): Promise<ExpectedDifferences> {
  const { context, inspection, target } = inputs;
  const { key } = inspection.saved;
  const delivered = inspection.keepsFingerprints ? await context.store.fingerprints(key) : undefined;
  const { state } = await loadStream(context.store, key);
  const rejects = new Map((await context.store.rejects(key)).map((reject) => [reject.key, reject]));
  // A state that belongs to other data explains nothing but its rejects.
  const isForeign = inspection.findings.some(({ rule }) => rule === 'state-identity');
  const { needsBackfill = false } = destinationRecord(inspection.state, target.destination.endpoint);
  return expectDifferences(inspection, changedKeys, {
    state: isForeign ? EMPTY_STATE : state,
    needsBackfill: needsBackfill && !isForeign,
    delivered,
    findReject: (rejectKey) => rejects.get(rejectKey),
  });
}

export async function expectDifferences(
  inspection: Inspection,
  changedKeys: ChangedKeys,
  delivery: Delivery,
): Promise<ExpectedDifferences> {
  const { state, delivered } = delivery;
  const { cursor, token: hasChangeStream } = inspection.survey;
  const plugin = await loadCollector();
  const request = {
    key: inspection.stream.key,
    fields: contentFields(selectionForAll(inspection)),
    rejectedKeys: [],
  };
  const hasher = plugin.open(request);
  const onlyRejects: ExpectedDifferences = {
    isRejected(key, document) {
      const digest = delivery.findReject(key)?.digest;
      return digest !== undefined && digest === hasher.digest(document);
    },
    due: (batch) => batch.select([]),
    undelivered: () => Promise.resolve(new Set()),
  };
  const everything: ExpectedDifferences = { ...onlyRejects, due: (batch) => batch };
  if (delivery.needsBackfill) return everything;

  const unfinished = findPlan(state, 'ordinary');
  const token = unfinished?.token ?? state.watermark;
  if (hasChangeStream && isToken(token)) {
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

  const overlap = delivery.dueFrom ?? from;
  const collector = plugin.open({
    ...request,
    cursor: { field: cursor.field, type: cursor.type, overlap },
    delivered,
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
        for (const { rows } of await this.inputs.writerKeys(keys))
          this.hashes.push(keyHashesIn(await readBack.digest(rows)));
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
