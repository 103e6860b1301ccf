// Two jobs with equal keys would replace each other's rows in a table of the user's own. Their state files may know
// nothing of each other, so the table itself records its writers, at the end of one column's comment.
import type { Problem } from '../../../../src/plugin/index.js';
import type { Alteration } from '../schema/alter.js';
import { keepsLabelsApart } from '../table/collisions.js';
import { SOURCE } from '../column-names.js';
import { hasWritersNote, readWritersNote, WRITERS_PREFIX } from '../../sql/comments.js';
import { isSortedBy } from '../table/placement.js';
import { displayName } from '../../sql/quote.js';
import { deduplicates, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

export const SECOND_WRITER_FIX = `Give each job its own table, or put a String column ${SOURCE} in the sorting key and give each job its own \`writer.source\`. If the jobs have no key in common, set \`distinctKeys: true\`. If this job replaces the other, run once with --adopt-state.`;

/** Whether this stream's rows could replace those of another job. */
export function needsWritersNote(table: Table, target: Target): boolean {
  return !table.metadata && deduplicates(table) && target.stream.key.length > 0 && !target.hasDistinctKeys;
}

/** Jobs that read the same source do not conflict, since equal keys then mean the same document. */
export function secondWriter(table: Table, target: Target): Problem | undefined {
  if (!needsWritersNote(table, target)) return undefined;
  const hasLabels = isSortedBy(table, SOURCE);
  const rivals = Object.entries(readWritersNote(table).sources).filter(
    ([label]) => !hasLabels || label === target.sourceLabel(table),
  );
  const [first] = rivals;
  if (!first || rivals.some(([, source]) => source === target.sourceId)) return undefined;
  return {
    message: `${displayName(table)} is written by ${first[0]}, from another source. Where their keys are equal, this job would replace its rows.`,
    fix: SECOND_WRITER_FIX,
  };
}

/** Adds this stream to the note, unless it is there. A column without a comment is preferred, and the user's text stays. */
export function recordWriter(table: Table, target: Target): Alteration | undefined {
  if (table.metadata || !(needsWritersNote(table, target) || keepsLabelsApart(table))) return undefined;
  const label = target.sourceLabel(table);
  const value = target.rowLabel(table);
  const was = readWritersNote(table);
  const { stream, source, filter } = target.record;
  const recorded = was.rows[value];
  // Several jobs may write rows without a label. They must not take turns at rewriting the note.
  const isRecorded =
    recorded !== undefined &&
    (value === '' ||
      (recorded.stream === stream && recorded.source === source && recorded.filter === filter));
  if (isRecorded && was.sources[label] === source) return undefined;
  const column =
    table.columns.find(hasWritersNote) ??
    table.columns.findLast(({ comment }) => !comment) ??
    table.columns.findLast(({ metadata: note }) => !note);
  if (!column) return undefined;
  const note =
    WRITERS_PREFIX +
    JSON.stringify({
      table: was.table,
      sources: { ...was.sources, [label]: source },
      rows: { ...was.rows, [value]: target.record },
    });
  const usersText = column.comment?.split(WRITERS_PREFIX)[0]!.replace(/\n$/, '');
  return { action: 'renote', column: { ...column, comment: usersText ? `${usersText}\n${note}` : note } };
}
