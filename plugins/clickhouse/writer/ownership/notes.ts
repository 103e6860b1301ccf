// Stores the engine's notes about each stream in the comments of Tidemark's own columns. A user's table gets none, and
// neither does a column on which the user has written a comment.
import { z } from 'zod';
import type { Json } from '../../../../src/plugin/index.js';
import { EXTRA, formatComment, parseComment } from '../../../common/write/created-tables.js';
import { type Column, columnNamed, isUserTable, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import type { Target } from '../target.js';

export interface NoteKind {
  prefix: string;
  /** The first of these columns that a table has holds the notes. */
  columns: string[];
  /** Whether only a table that was created with such a note may get further ones. */
  startsWithTable: boolean;
}

export const HIDING_NOTE: NoteKind = {
  prefix: 'tidemark-hiding ',
  columns: [VERSION, EXTRA],
  startsWithTable: false,
};

export const DELETES_NOTE: NoteKind = {
  prefix: 'tidemark-deletes ',
  columns: [DELETED],
  startsWithTable: true,
};

const notesByLabel = z.record(z.string(), z.json());

function findColumn({ columns }: NoteKind, table: Table): Column | undefined {
  return isUserTable(table) ? undefined : columns.flatMap((name) => columnNamed(table, name) ?? [])[0];
}

export function takesNotes(kind: NoteKind, table: Table): boolean {
  const column = findColumn(kind, table);
  if (!column) return false;
  return column.comment ? column.comment.startsWith(kind.prefix) : !kind.startsWithTable;
}

function parseNotes(kind: NoteKind, table: Table): Record<string, Json> {
  return parseComment(findColumn(kind, table)?.comment ?? '', notesByLabel, kind.prefix) ?? {};
}

/** The owner's label changes when a second stream joins the table, so its note is kept under "". */
function noteKey(table: Table, target: Target): string {
  return target.owns(table) ? '' : target.sourceLabel(table);
}

export function savedNote(kind: NoteKind, table: Table, target: Target): Json | undefined {
  return parseNotes(kind, table)[noteKey(table, target)];
}

/** Returns the column with the comment that stores `note` for this stream. It replaces any other kind of comment. */
export function columnWithNote(kind: NoteKind, table: Table, target: Target, note: Json): Column | undefined {
  const column = findColumn(kind, table);
  const comment = formatComment({ ...parseNotes(kind, table), [noteKey(table, target)]: note }, kind.prefix);
  return column && { ...column, comment };
}
