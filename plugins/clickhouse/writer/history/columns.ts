// The columns of a history's storage table.
import { type Column, isOwnColumn, newColumn, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { isComposite, tryParseType } from '../../sql/types.js';
import { inputsOf, isReadWrite, isVolatile } from '../table/defaults.js';
import { SLOT, VALID_FROM, VALID_TO } from './location.js';

/**
 * A hash of the document as the writer got it, after all steps. It stays the same when only the table's columns change.
 * It is 0 unless the row holds all of that document, since it would otherwise let people guess the values left out.
 */
export const CONTENT = '_tidemark_content';
/** See `SourceChanges.revisions`. */
export const REVISION = '_tidemark_revision';
/** These two tell how the row was made from its document: see `HistoryLayout`. They are 0 if that is not known. */
export const STEPS = '_tidemark_steps';
export const MAPPING = '_tidemark_mapping';
/**
 * In the last slot of a deleted document, when the job first saw that deletion, in epoch milliseconds. It is 0 in a state.
 * The slot's version does not tell this, since it is renewed whenever the deletion is sent again.
 */
export const DELETED_AT = '_tidemark_deleted_at';

const TIME = "DateTime64(3, 'UTC')";

/** The columns that only a history has. */
export const STATE_COLUMNS: readonly Column[] = [
  newColumn(VALID_FROM, TIME),
  newColumn(VALID_TO, `Nullable(${TIME})`),
  newColumn(SLOT, 'Int64'),
  newColumn(CONTENT, 'UInt64'),
  newColumn(REVISION, 'Float64'),
  newColumn(STEPS, 'UInt64'),
  newColumn(MAPPING, 'UInt64'),
  newColumn(DELETED_AT, 'Int64'),
];

export function isStateColumn({ name }: Pick<Column, 'name'>): boolean {
  return STATE_COLUMNS.some((each) => each.name === name);
}

/** The columns of a table, or of its history, that hold values of documents, keys or labels. */
export function valueColumns({ columns }: Table): Column[] {
  return columns.filter(
    (column) => isReadWrite(column) && !isStateColumn(column) && ![VERSION, DELETED].includes(column.name),
  );
}

/**
 * A column of the table as its history has it. A constant DEFAULT is kept, so that the states from before the column get
 * the same value as the table's rows. The notes in the comments of Tidemark's own columns are about the table alone.
 */
export function historyColumn(column: Column, table: Table): Column {
  const { name, type, metadata, defaultExpression } = column;
  const isConstant = !isVolatile(defaultExpression) && inputsOf(defaultExpression, table).length === 0;
  return {
    ...newColumn(name, type, isOwnColumn(column) ? undefined : metadata),
    ...(defaultExpression && isConstant && { defaultKind: 'DEFAULT', defaultExpression }),
  };
}

/** Returns the type as it is if it can hold a NULL already, or cannot be made to. */
export function nullableType(type: string): string {
  const parsed = tryParseType(type);
  if (!parsed || parsed.kind === 'nullable' || parsed.kind === 'json' || isComposite(parsed)) return type;
  return type.startsWith('LowCardinality(') ? `${type.replace('(', '(Nullable(')})` : `Nullable(${type})`;
}
