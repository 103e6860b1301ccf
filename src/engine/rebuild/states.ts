// Moves state between the real job and the job that loads its new tables, at the start of a rebuild and after its swap.
import type { StateReader, StoredReject, StreamKey } from '../../plugin/state/store.js';
import { rebuildJobName } from '../../plugin/state/label.js';
import type { Edit, StateManager } from '../../state/manager/state-manager.js';
import { destinationRecord, updateDestination } from '../../state/rules/destinations.js';
import { isSamePlace } from '../../state/rules/endpoints.js';
import { type DestinationRecord, EMPTY_STATE } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import { loadSharedState } from '../../state/store/shared-state.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { generationAbove } from '../run/prepare-targets.js';
import { retryReadOnly } from '../runtime/retry.js';

const rebuildKey = (key: StreamKey): StreamKey => ({ ...key, job: rebuildJobName(key.job) });

/** What the rebuild's own state of a stream records about the table with this id, if it has loaded that. */
export async function findLoadedRecord(
  store: StateReader,
  key: StreamKey,
  instance: string | null | undefined,
): Promise<DestinationRecord | undefined> {
  const { state } = await loadStream(store, rebuildKey(key));
  return state.destinations.find(({ endpoint }) => endpoint.instance === instance);
}

/** `key` is that of the real job, and `rebuild` holds the lock of the other. */
export function removeRebuildState(rebuild: StateManager, key: StreamKey): Promise<void> {
  return rebuild.removeStream(rebuildKey(key));
}

/** Makes the next load read everything. The documents that the real job has given up do not hold it back. */
export async function startRebuildState(
  rebuild: StateManager,
  realState: StateReader,
  key: StreamKey,
): Promise<void> {
  const rejects = (await realState.rejects(key))
    .filter(({ status }) => status !== 'new')
    .map((reject) => ({ ...reject, document: '' }));
  await removeRebuildState(rebuild, key);
  await rebuild.replaceSharedState(await loadSharedState(realState, key.job));
  const before = { key: rebuildKey(key), head: null, state: EMPTY_STATE };
  await rebuild.editStreams('reset', [{ before, after: { ...EMPTY_STATE, partlyLoaded: true }, rejects }]);
}

/** The rejects of the new tables. Others are cleared only if no further writer may have refused their documents. */
async function takeOverRejects(
  store: StateReader,
  key: StreamKey,
  { hasAllWriters }: { hasAllWriters: boolean },
): Promise<Pick<Edit, 'rejects' | 'resolved'>> {
  const others = new Map((await store.rejects(key)).map((reject) => [reject.key, reject]));
  const rejects: StoredReject[] = [];
  for (const reject of await store.rejects(rebuildKey(key))) {
    const isKnown = others.get(reject.key)?.digest === reject.digest;
    others.delete(reject.key);
    const document = isKnown ? undefined : await store.rejectedDocument(rebuildKey(key), reject.key);
    if (document) rejects.push({ ...reject, document });
  }
  return { rejects, resolved: hasAllWriters ? [...others.keys()] : [] };
}

/**
 * The edit by which a stream's state describes the tables that were just swapped in. The watermark stays, because the
 * new tables have all that lies behind it. `inspection` must be from after the swap.
 *
 * Without this edit the next run reads everything again, which is slow but right.
 */
export async function describeNewTables(
  store: StateReader,
  inspection: Inspection,
  swapped: readonly Target[],
): Promise<Edit | undefined> {
  const { saved, targets, retryPolicy } = inspection;
  let after = saved.state;
  let generationFloor = 0;
  let loadedTables = 0;
  for (const { destination } of swapped) {
    const { endpoint, formerInstances: [former] = [] } = destination;
    const old = after.destinations.find((record) => isSamePlace(record.endpoint, endpoint));
    if (!old || old.endpoint.instance !== former) continue;
    const { mapping, populated } = destinationRecord(inspection.state, endpoint);
    const loaded = await findLoadedRecord(store, saved.key, endpoint.instance);
    if (loaded) loadedTables++;
    after = updateDestination({ ...after, oldRowsRetired: undefined }, old.endpoint, {
      endpoint,
      populated,
      // Rows that were only carried over have not been through the job as it is now.
      mapping: loaded ? mapping : old.mapping,
      columnMark: loaded?.columnMark,
      unfilledColumns: undefined,
      audit: undefined,
    });
    const greatest = await retryReadOnly(retryPolicy, async () => destination.greatestVersion?.());
    generationFloor = Math.max(generationFloor, generationAbove(greatest ?? 0n, endpoint));
  }
  if (after === saved.state) return undefined;

  const hasAllWriters = loadedTables === targets.length;
  return {
    before: saved,
    after,
    generationFloor,
    // Without its fingerprints a run sends the lookback again, which only some destinations cannot bear.
    keepsFingerprints: targets.some(({ destination }) => destination.resendHazard !== null),
    ...(loadedTables > 0 && (await takeOverRejects(store, saved.key, { hasAllWriters }))),
  };
}
