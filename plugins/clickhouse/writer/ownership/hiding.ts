// Stores the engine's record of what each stream hides, in the comment of one of Tidemark's own columns.
import { z } from 'zod';
import type { Json } from '../../../../src/plugin/index.js';
import { EXTRA, formatComment, parseComment } from '../../../common/write/created-tables.js';
import { type Column, columnNamed, isUserTable, type Table } from '../../sql/catalog.js';
import { VERSION } from '../../sql/column-names.js';
import type { Target } from '../target.js';

const PREFIX = 'tidemark-hiding ';

const recordsByLabel = z.record(z.string(), z.json());

/** There is none in a user's table, or if the user has written a comment on that column. */
export function hidingColumn(table: Table): Column | undefined {
  const column = isUserTable(table) ? undefined : (columnNamed(table, VERSION) ?? columnNamed(table, EXTRA));
  return !column?.comment || column.comment.startsWith(PREFIX) ? column : undefined;
}

function parseRecords(table: Table): Record<string, Json> {
  return parseComment(hidingColumn(table)?.comment ?? '', recordsByLabel, PREFIX) ?? {};
}

/** The owner's label changes when a second stream joins the table, so its record is kept under "". */
function recordKey(table: Table, target: Target): string {
  return target.owns(table) ? '' : target.sourceLabel(table);
}

export function savedHiding(table: Table, target: Target): Json | undefined {
  return parseRecords(table)[recordKey(table, target)];
}

/** Returns the column with the comment that stores `record` for this stream. */
export function recordHiding(table: Table, target: Target, record: Json): Column | undefined {
  const column = hidingColumn(table);
  const comment = formatComment({ ...parseRecords(table), [recordKey(table, target)]: record }, PREFIX);
  return column && { ...column, comment };
}
