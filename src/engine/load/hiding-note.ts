// A destination can keep a copy of the record of what is hidden. A run whose state does not know the destination then
// still notices that the job hides more than it did when the rows were written.
import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../plugin/helpers/json.js';
import type { Destination } from '../../plugin/writer.js';
import { type HidingRecord, hidingRecord } from '../../state/schema.js';
import { retryPolicy } from '../runtime/context.js';
import type { StreamRun } from '../run/stream-run.js';
import { retrying } from '../runtime/retry.js';
import { hidingOf } from '../inspect/hiding/record.js';

export function notedHiding({ hidingNote }: Destination): HidingRecord | undefined {
  return hidingRecord.safeParse(hidingNote?.saved).data;
}

/** A destination whose old rows are still to be removed keeps its old note, since that is the one that describes them. */
export async function updateHidingNotes({ coordinator, inspection, state }: StreamRun): Promise<void> {
  if (coordinator.options.dryRun) return;
  for (const [index, target] of inspection.targets.entries()) {
    const { hidingNote } = target.destination;
    const { hiding, purge } = state.destinations[index]!;
    if (!hidingNote || !hiding || purge) continue;
    // Having no note means that nothing is hidden.
    if (hidingNote.saved === undefined && hidingOf(inspection, target, hiding.salt).nodes.length === 0)
      continue;
    const note = JSON.parse(JSON.stringify(hiding)) as Json;
    if (isDeepStrictEqual(note, hidingNote.saved)) continue;
    const policy = retryPolicy(coordinator, inspection.pipeline.retry, inspection.label);
    await retrying(policy, () => hidingNote.save(note));
  }
}
