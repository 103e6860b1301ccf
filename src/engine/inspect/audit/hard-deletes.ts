// Decides what happens to a row whose document has left the stream without a mark. Unless the job says so, that is
// decided by a note in the destination, and never by the state, which may be lost.
import { z } from 'zod';
import type { Job, Pipeline } from '../../../job/job.js';
import { type SourceFacts, type Target, whyNotDeletable } from '../inspection.js';
import { covers, describeFilter, type FilterDigests } from './filter.js';
import { auditSettings } from './scope.js';

/** With `undecided`, no such row is deleted, and a run that finds one fails and asks for a choice. */
export type HardDeletes = 'mirror' | 'keep' | 'undecided';

/** What a destination records for one stream. Its digests are those of the filter that chose the stream's rows. */
export type DeletesNote = FilterDigests & {
  hard: 'mirror' | 'keep';
  /** Set once another filter has chosen rows too, in this job or in one that reads the same source. */
  isMixed?: true;
};

const deletesNote = z.object({
  hard: z.enum(['mirror', 'keep']),
  source: z.string(),
  filter: z.string().nullable(),
  options: z.string().optional(),
  isMixed: z.literal(true).optional(),
});

export function savedDeletesNote({ destination }: Target): DeletesNote | undefined {
  return deletesNote.safeParse(destination.deletesNote?.saved).data;
}

/** What the job itself asks for, if it does. */
export function chosenHardDeletes({
  deletes,
  incremental,
  accept,
}: Pipeline): DeletesNote['hard'] | undefined {
  if (deletes?.hard) return deletes.hard;
  if (deletes?.reconcile !== undefined || incremental?.changeStream) return 'mirror';
  // Such a job loads one source after another, and wants the rows of all.
  return accept.includes('source-replaced') ? 'keep' : undefined;
}

/** It reads the destination's note as it is now, so the answer can change when a run updates that. */
export function hardDeletes(source: SourceFacts, target: Target): HardDeletes {
  const chosen = chosenHardDeletes(source.pipeline);
  if (chosen) return chosen;
  const note = savedDeletesNote(target);
  if (note?.hard !== 'mirror' || !auditSettings(source, target)) return 'undecided';
  const { digests, mayMove } = describeFilter(source, target.node.name);
  // A destination that is emptied before each load is no archive, whatever the source and the filter do.
  const mayBeArchive =
    target.preparation.removes !== 'all' && (mayMove || source.stream.expiry !== undefined);
  return covers(digests, note) && !mayBeArchive ? 'mirror' : 'undecided';
}

/**
 * Whether a document that the steps no longer let through loses its row. Under `keep` it does only if the present
 * filter has chosen all the rows, since the document itself must then have changed.
 */
export function deletesFilteredRows(source: SourceFacts, target: Target): boolean {
  const { auditHazard, mayHoldOtherRows, findingsIfDeleting = [] } = target.destination;
  // Only rows that are stored are deleted, and a destination that cannot be read cannot tell which those are.
  if (whyNotDeletable(target) !== null || auditHazard !== undefined) return false;
  // A document that this job drops may have its row from another job.
  if (mayHoldOtherRows && !source.pipeline.accept.includes('deletes-foreign')) return false;
  const policy = hardDeletes(source, target);
  if (policy !== 'keep') return policy === 'mirror';
  const note = savedDeletesNote(target);
  if (!note || note.isMixed) return false;
  const { digests, mayMove } = describeFilter(source, target.node.name);
  return covers(digests, note) && !mayMove && findingsIfDeleting.length === 0;
}

/** The note for a stream that has no rows yet in the destination of `writer`. */
export function firstDeletesNote(source: SourceFacts, writer: string, saved?: DeletesNote): DeletesNote {
  const hard = chosenHardDeletes(source.pipeline) ?? saved?.hard ?? 'mirror';
  return { hard, ...describeFilter(source, writer).digests };
}

/** The note that a destination should have once this run writes to it. Undefined if nothing is known of its rows. */
export function nextDeletesNote(
  source: SourceFacts,
  target: Target,
  hasOldRows: boolean,
): DeletesNote | undefined {
  const saved = savedDeletesNote(target);
  const chosen = chosenHardDeletes(source.pipeline);
  const fresh = firstDeletesNote(source, target.node.name, saved);
  if (!hasOldRows || chosen === 'mirror') return fresh;
  if (!saved) return undefined;
  if (fresh.hard === 'mirror' && covers(fresh, saved)) return fresh;
  // Once rows of two filters are mixed, a return to the first filter must not delete those of the second.
  const isSame =
    fresh.source === saved.source && fresh.filter === saved.filter && fresh.options === saved.options;
  return { ...saved, hard: 'keep', ...(!isSame && { isMixed: true }) };
}

/** Tells the user how to choose, in the syntax of the job's file. */
export function hardDeletesFix(job: Pick<Job, 'settingLine' | 'settingsPlace'>): string {
  const line = (hard: string): string => `\`${job.settingLine('deletes', { hard })}\``;
  return `Choose in ${job.settingsPlace}: ${line('mirror')} deletes such rows, and ${line('keep')} keeps them.`;
}
