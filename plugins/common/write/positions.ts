import {
  type Field,
  formatList,
  option,
  pluralize,
  type Shape,
  SyncError,
} from '../../../src/plugin/index.js';

export const byPosition = option.flag
  .default(false)
  .describe("Fill the columns in order from the stream's fields, whatever their names.");

/** Returns the field that fills each column. The stream must have as many fields as columns, in a known order. */
export function fieldsByPosition({ schema }: Shape, columns: readonly string[], table: string): Field[] {
  if (!schema)
    throw SyncError.refused(
      `${table} is filled by position, but the source's fields have no order.`,
      'Put a `select` step before the writer, or remove `byPosition`.',
    );
  if (schema.length !== columns.length)
    throw SyncError.refused(
      `The source gives ${pluralize(schema.length, 'field')} (${formatList(schema.map(({ name }) => name))}), but ${table} takes ${pluralize(columns.length, 'column')} (${formatList(columns)}).`,
      'They are matched by position, so make the two lists equally long.',
    );
  return schema;
}

/** Sets `from` in each column to the name of the field that fills it. */
export function fillByPosition<Column extends { name: string }>(
  stream: Shape,
  columns: readonly Column[],
  table: string,
): (Column & { from: string })[] {
  const names = columns.map(({ name }) => name);
  return fieldsByPosition(stream, names, table).map(({ name }, at) => ({ ...columns[at]!, from: name }));
}
