// The columns that a job spells out, by name or by position.
import type { Need, Shape } from '../../src/plugin/index.js';
import { fieldsByPosition } from '../common/positions.js';
import { OWN_COLUMNS } from './layout.js';
import { columnName } from './names.js';
import type { ColumnOptions, Options } from './options.js';
import { shown, type TableName } from './sql.js';
import { isWritable, type Table } from './table.js';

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
  const unlisted = table.note ? key.filter((field) => !fields.includes(field)) : [];
  return table.columns
    .filter((column) => isWritable(column) && !OWN_COLUMNS.includes(column.name))
    .filter(({ name, note }) => !unlisted.includes(note?.from?.[0] ?? name))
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
  const fields = fieldsByPosition(stream, names, shown(table));
  return new Map(names.map((name, index) => [name, { ...given.get(name), from: [fields[index]!.name] }]));
}

export function needs(options: Options): Need[] {
  if (options.byPosition) return [];
  return [...byName(options)].map(([name, { from = name }]) => ({ field: [from].flat().join('.') }));
}
