// Two jobs with equal keys would replace each other's rows in a table of the user's own. Their state files may know
// nothing of each other, so the table itself records its writers, at the end of one column's comment.
import { z } from 'zod';
import type { Problem } from '../../src/plugin/errors.js';
import type { Alteration } from './alter.js';
import { SOURCE } from './layout.js';
import { isSortedBy } from './placement.js';
import { shown } from './sql.js';
import { type Column, deduplicates, type Table } from './table.js';
import type { Target } from './target.js';

const PREFIX = 'tidemark-writers ';

/** `sources` has a hash of the source of each label. A copy of the table has the comment too, so `table` names the original. */
const writersNote = z.object({ table: z.string(), sources: z.record(z.string(), z.string()) });

export const SECOND_WRITER_FIX = `Give each job its own table, or put a String column ${SOURCE} in the sorting key and give each job its own \`writer.source\`. If the jobs have no key in common, set \`distinctKeys: true\`. If this job replaces the other, run once with --adopt-state.`;

const hasNote = ({ comment = '' }: Column): boolean => comment.includes(PREFIX);

export function recordedWriters(table: Table): Record<string, string> {
  const [, text] = table.columns.find(hasNote)?.comment?.split(PREFIX) ?? [];
  try {
    const note = writersNote.parse(JSON.parse(text ?? ''));
    return note.table === shown(table) ? note.sources : {};
  } catch {
    // There is no note, or someone has edited it. The next run writes it again.
    return {};
  }
}

/** Whether this stream's rows could replace those of another job. */
export function needsWritersNote(table: Table, target: Target): boolean {
  return !table.note && deduplicates(table) && target.stream.key.length > 0 && !target.hasDistinctKeys;
}

/** Jobs that read the same source do not conflict, since equal keys then mean the same document. */
export function secondWriter(table: Table, target: Target): Problem | undefined {
  if (!needsWritersNote(table, target)) return undefined;
  const hasLabels = isSortedBy(table, SOURCE);
  const rivals = Object.entries(recordedWriters(table)).filter(
    ([label]) => !hasLabels || label === target.sourceLabel(table),
  );
  const [first] = rivals;
  if (!first || rivals.some(([, source]) => source === target.sourceId)) return undefined;
  return {
    message: `${shown(table)} is written by ${first[0]}, from another source. Where their keys are equal, this job would replace its rows.`,
    fix: SECOND_WRITER_FIX,
  };
}

/** Adds this stream to the note, unless it is there. A column without a comment is preferred, and the user's text stays. */
export function recordWriter(table: Table, target: Target): Alteration | undefined {
  const label = target.sourceLabel(table);
  const sources = recordedWriters(table);
  if (!needsWritersNote(table, target) || sources[label] === target.sourceId) return undefined;
  const column =
    table.columns.find(hasNote) ??
    table.columns.findLast(({ comment }) => !comment) ??
    table.columns.findLast(({ note }) => !note);
  if (!column) return undefined;
  const note =
    PREFIX + JSON.stringify({ table: shown(table), sources: { ...sources, [label]: target.sourceId } });
  const usersText = column.comment?.split(PREFIX)[0]!.replace(/\n$/, '');
  return { action: 'renote', column: { ...column, comment: usersText ? `${usersText}\n${note}` : note } };
}
