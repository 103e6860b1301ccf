// The columns that a job spells out, by name or by position.
import { FIELD_TYPES, type FieldType, type Need, type Shape } from '../../../src/plugin/index.js';
import { fieldsByPosition } from '../../common/write/positions.js';
import { type ColumnType, parseType } from '../sql/types.js';
import { columnName, OWN_COLUMNS } from './column-names.js';
import type { ColumnOptions, Options } from './options.js';
import { displayName, type TableName } from '../sql/quote.js';
import { isWritable, type Table } from '../sql/catalog.js';

export type Declared = Map<string, ColumnOptions>;

function byName({ columns, overrides }: Options): Declared {
  return Array.isArray(columns)
    ? new Map(columns.map((name) => [name, {}]))
    : new Map(Object.entries(columns ?? overrides ?? {}));
}

/** What `byPosition` fills when no columns are listed. A key outside the schema has no position. */
function allColumns({ schema = [], key }: Shape, table: Table | undefined): string[] {
  const fields = schema.map(({ name }) => name);
  if (!table)
    return fields.map((field) => columnName(field, (name) => name !== field && fields.includes(name)));
  const unlisted = table.metadata ? key.filter((field) => !fields.includes(field)) : [];
  return table.columns
    .filter((column) => isWritable(column) && !OWN_COLUMNS.includes(column.name))
    .filter(({ name, metadata: note }) => !unlisted.includes(note?.from?.[0] ?? name))
    .map(({ name }) => name);
}

export function declaredColumns(
  options: Options,
  stream: Shape,
  table: TableName,
  found: Table | undefined,
): Declared {
  const given = byName(options);
  if (!options.byPosition) return given;
  const names = options.columns ? [...given.keys()] : allColumns(stream, found);
  const fields = fieldsByPosition(stream, names, displayName(table));
  return new Map(names.map((name, index) => [name, { ...given.get(name), from: [fields[index]!.name] }]));
}

/** The types of which no value goes into such a column. */
function misfitsOf(column: ColumnType): FieldType[] | undefined {
  switch (column.kind) {
    case 'nullable':
      return misfitsOf(column.inner);
    case 'integer':
    case 'decimal':
    case 'float':
      return ['bytes', 'uuid'];
    case 'date':
    case 'dateTime':
      return ['boolean', 'bytes', 'uuid'];
    case 'uuid':
    case 'array':
    case 'map':
    case 'tuple':
      return ['boolean', 'int32', 'int64', 'uint64', 'double', 'decimal', 'timestamp', 'date', 'time'];
    default:
      return undefined;
  }
}

export function needs(options: Options): Need[] {
  if (options.byPosition) return [];
  return [...byName(options)].map(([name, { from = name, type, onLoss = options.onLoss }]) => {
    const field = [from].flat().join('.');
    const misfits = type === undefined || onLoss?.includes('null') ? undefined : misfitsOf(parseType(type));
    return misfits ? { field, types: FIELD_TYPES.filter((each) => !misfits.includes(each)) } : { field };
  });
}
