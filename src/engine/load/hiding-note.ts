import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../plugin/helpers/json.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import type { StreamState } from '../../state/schema.js';
import { describeHiding } from '../inspect/old-rows/hiding-record.js';
import type { Inspection } from '../inspect/inspection.js';
import { retry } from '../runtime/retry.js';

/**
 * Copies the record of what the job hides into each destination that can keep one. A run that has lost its state then
 * still notices if the job hides more than it did when the rows were written.
 */
export async function updateHidingNotes(inspection: Inspection, state: StreamState): Promise<void> {
  for (const target of inspection.targets) {
    const { hidingNote, endpoint } = target.destination;
    const { hiding, purge } = destinationRecord(state, endpoint);
    // While old rows are still to be removed, the old note stays, because that is the one that describes them.
    if (!hidingNote || !hiding || purge) continue;
    // Having no note means that nothing is hidden.
    if (hidingNote.saved === undefined && describeHiding(inspection, target, hiding.salt).nodes.length === 0)
      continue;
    const note = JSON.parse(JSON.stringify(hiding)) as Json;
    if (!isDeepStrictEqual(note, hidingNote.saved))
      await retry(inspection.retryPolicy, () => hidingNote.save(note));
  }
}
