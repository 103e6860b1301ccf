// Decides what happens to a row whose document has left the stream without a mark.
import type { Inspection, Target } from '../inspection.js';

/** With `undecided`, no such row is deleted, and a run that finds one fails and asks for a choice. */
export type HardDeletes = 'mirror' | 'keep' | 'undecided';

export function hardDeletes(
  { pipeline: { deletes, incremental } }: Inspection,
  { destination }: Target,
): HardDeletes {
  if (deletes?.hard) return deletes.hard;
  if (deletes?.reconcile !== undefined || incremental?.changeStream) return 'mirror';
  return destination.isOwn ? 'mirror' : 'undecided';
}
