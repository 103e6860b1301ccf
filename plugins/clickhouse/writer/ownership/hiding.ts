// Keeps the engine's record of what each stream hides in the comment of one of Tidemark's own columns.
import { z } from 'zod';
import type { Json } from '../../../../src/plugin/index.js';
import { EXTRA, VERSION } from '../column-names.js';
import type { Alteration } from '../schema/alter.js';
import { type Column, columnNamed, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

const PREFIX = 'tidemark-hiding ';

const notesByLabel = z.record(z.string(), z.json());

/** Absent in a table of the user's, and where the user has written a comment on that column. */
export function hidingColumn(table: Table): Column | undefined {
  const column = table.metadata && (columnNamed(table, VERSION) ?? columnNamed(table, EXTRA));
  return !column?.comment || column.comment.startsWith(PREFIX) ? column : undefined;
}

function notesIn(table: Table): Record<string, Json> {
  try {
    return notesByLabel.parse(JSON.parse(hidingColumn(table)?.comment?.slice(PREFIX.length) ?? ''));
  } catch {
    // There is no note, or someone has edited it. The next run writes it again.
    return {};
  }
}

/** The label of the stream that created the table changes when a second one joins, so it is not used. */
const nameOf = (table: Table, target: Target): string =>
  target.owns(table) ? '' : target.sourceLabel(table);

export function savedHidingNote(table: Table, target: Target): Json | undefined {
  return notesIn(table)[nameOf(table, target)];
}

export function withHidingNote(table: Table, target: Target, note: Json): Alteration | undefined {
  const column = hidingColumn(table);
  const comment = PREFIX + JSON.stringify({ ...notesIn(table), [nameOf(table, target)]: note });
  return column && { action: 'renote', column: { ...column, comment } };
}
