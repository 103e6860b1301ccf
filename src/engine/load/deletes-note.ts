import { isDeepStrictEqual } from 'node:util';
import { destinationRecord } from '../../state/rules/destinations.js';
import type { StreamState } from '../../state/schema.js';
import { chosenHardDeletes, nextDeletesNote } from '../inspect/audit/hard-deletes.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { retry } from '../runtime/retry.js';

/** Must run before the first write, while the inspection still tells which destinations are empty. */
export async function updateDeletesNotes(inspection: Inspection, state: StreamState): Promise<void> {
  for (const target of inspection.targets) {
    const { endpoint, empty } = target.destination;
    // A purge updates the note when it has removed the old rows. Until then, the job's own choice is all that is new.
    if (destinationRecord(state, endpoint).purge && !chosenHardDeletes(inspection.pipeline)) continue;
    await updateDeletesNote(inspection, target, { hasOldRows: !empty });
  }
}

/** Records in a destination, if it can keep a note, what happens to the rows whose documents are gone. */
export async function updateDeletesNote(
  inspection: Inspection,
  target: Target,
  { hasOldRows }: { hasOldRows: boolean },
): Promise<void> {
  const { deletesNote } = target.destination;
  const note = deletesNote && nextDeletesNote(inspection, target, hasOldRows);
  if (note && !isDeepStrictEqual(note, deletesNote.saved))
    await retry(inspection.retryPolicy, () => deletesNote.save(note));
}
