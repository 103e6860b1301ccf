// How an existing table must change. Columns are only ever added or widened.
import type { Batch } from '../../../../src/plugin/index.js';
import { commonest, type ObservedType } from '../field-stats.js';
import { keyNote, LABEL_TYPE } from './create.js';
import { mentions } from '../../sql/expression.js';
import { exactType } from './field-type.js';
import { columnsFor, declaredColumn, schemaColumns } from './infer.js';
import { KEY_TYPE, SOURCE, SOURCE_KEY } from '../column-names.js';
import { flattened } from './nested.js';
import { join, type InferredType, typeOf } from '../../sql/inferred-types.js';
import { literal } from '../../sql/quote.js';
import { type Column, columnNamed, newColumn, type Table } from '../../sql/catalog.js';
import { firstLabel, type Target } from '../target.js';

/** `add` with `inSortingKey` also extends the order. `renote` changes only the comment. */
export interface Alteration {
  action: 'add' | 'widen' | 'renote';
  column: Column;
}

/** What a sink has met that its layout has no room for. */
export interface SchemaChangeRequest {
  unmapped: ObservedType[];
  overflowed: ObservedType[];
}

export function schemaChanges(table: Table, { options, isListed }: Target): 'add' | 'keep' | 'fail' {
  return options.schemaChanges ?? (table.metadata?.inferred && !isListed ? 'add' : 'keep');
}

/** A column's shape holds only while its type is the one that Tidemark gave it. */
export function shapeOfColumn(column: Column, target: Target): InferredType | undefined {
  const { type, metadata: note } = column;
  return note?.shape && typeOf(note.shape) === type && !target.isTyped(column) ? note.shape : undefined;
}

/** The types that the job declares, by the names that the columns have in this table. */
export function declaredTypes(table: Table, { declared }: Target): Map<string, string> {
  const typed = [...declared].flatMap(([name, { type }]) => (type ? { name, type } : []));
  const columns = typed.flatMap((column) => (columnNamed(table, column.name) ? column : flattened(column)));
  return new Map(columns.map(({ name, type }) => [name, type]));
}

export function absentColumns(table: Table, target: Target): string[] {
  const types = declaredTypes(table, target);
  const names = [...target.declared].flatMap(([name, { type }]) =>
    type && !types.has(name) ? flattened({ name, type }).map((part) => part.name) : name,
  );
  // The table may have a Nested column of that name, which it stores as one column for each field.
  return names.filter(
    (name) => !table.columns.some((column) => column.name === name || column.name.startsWith(`${name}.`)),
  );
}

export function mayAddDeclared(table: Table, { options }: Target): boolean {
  return (
    options.schemaChanges === 'add' || (table.metadata !== undefined && options.schemaChanges === undefined)
  );
}

/** The rows that a table holds have no value for a new field, even for one that is never null. */
function forOlderRows(column: Column, target: Target): Column {
  const field = target.typedFieldOf(column);
  return field ? { ...column, type: exactType(field, true) } : column;
}

/** A field that was never null got a column that is not Nullable. That column follows when the field may be null. */
function nullableWidenings(table: Table, target: Target): Alteration[] {
  if (!table.metadata || !mayAddDeclared(table, target)) return [];
  return table.columns.flatMap((column): Alteration[] => {
    const field = target.typedFieldOf(column);
    if (!field || field.required || target.isTyped(column) || column.type !== exactType(field, false))
      return [];
    // ClickHouse allows no Nullable column in the order, the partitions or the TTL.
    if (target.keyFieldOf(column) !== undefined || mentions(table.definition, column.name)) return [];
    return [{ action: 'widen', column: { ...column, type: exactType(field) } }];
  });
}

/** What must be done before the first write. Existing rows get "" in a new key column, which marks them as before. */
export async function preparations(
  table: Table,
  target: Target,
  sample: () => Promise<Batch>,
): Promise<Alteration[]> {
  const alterations = nullableWidenings(table, target);
  for (const name of mayAddDeclared(table, target) ? absentColumns(table, target) : []) {
    const type = declaredTypes(table, target).get(name);
    const column = type
      ? newColumn(name, type)
      : forOlderRows(declaredColumn(name, await sample(), target), target);
    alterations.push({ action: 'add', column });
  }
  if (schemaChanges(table, target) === 'add') {
    for (const column of schemaColumns(altered(table, alterations).columns, target))
      alterations.push({ action: 'add', column: forOlderRows(column, target) });
  }
  if (!table.metadata || !table.sortingKey) return alterations;

  const extendKey = (name: string): void => {
    if (!columnNamed(table, name))
      alterations.push({ action: 'add', column: { ...newColumn(name, LABEL_TYPE), inSortingKey: true } });
  };
  // The stream that created the table does not wait for a new sibling to add the labels, since either may run first.
  if ((target.hasSiblings || !target.owns(table)) && !columnNamed(table, SOURCE)) {
    // A DEFAULT gives the stored rows their label at once. ClickHouse lets no column with a DEFAULT join the
    // sorting key, so a second column does that.
    const labels = {
      ...newColumn(SOURCE, LABEL_TYPE),
      defaultKind: 'DEFAULT',
      defaultExpression: literal(firstLabel(table)),
    };
    alterations.push({ action: 'add', column: labels });
    extendKey(SOURCE_KEY);
  }

  const [key] = target.keyColumns(table.columns);
  const { keyTypes } = target;
  const usual = key?.metadata?.keyType;
  if (keyTypes.length > 1 || (usual !== undefined && keyTypes.some((type) => type !== usual)))
    extendKey(KEY_TYPE);
  else if (key && usual === undefined && keyTypes[0] && !columnNamed(table, KEY_TYPE)) {
    alterations.push({ action: 'renote', column: { ...key, metadata: keyNote(key, keyTypes[0], target) } });
  }
  return alterations;
}

function widenings(table: Table, target: Target, overflowed: readonly ObservedType[]): Alteration[] {
  return table.columns.flatMap((column): Alteration[] => {
    const shape = shapeOfColumn(column, target);
    if (!shape) return [];
    const path = JSON.stringify(target.pathsOf(column)[0]);
    const wider = overflowed
      .filter((field) => JSON.stringify(field.path) === path)
      .toSorted((a, b) => b.count - a.count)
      .reduce((widest, field) => join(widest, field.type) ?? widest, shape);
    if (wider === shape) return [];
    const type = typeOf(wider);
    return [
      {
        action: type === column.type ? 'renote' : 'widen',
        column: { ...column, type, metadata: { ...column.metadata, shape: wider } },
      },
    ];
  });
}

export function evolutions(
  table: Table,
  target: Target,
  { unmapped, overflowed }: SchemaChangeRequest,
): Alteration[] {
  const added = target.isListed ? [] : columnsFor(commonest(unmapped), table.columns, target);
  return [
    ...added.map((column): Alteration => ({ action: 'add', column })),
    ...widenings(table, target, overflowed),
  ];
}

/** The table as it would be, for a run that changes nothing. */
export function altered(table: Table, alterations: readonly Alteration[]): Table {
  const columns = new Map(table.columns.map((column) => [column.name, column]));
  for (const { column } of alterations) columns.set(column.name, column);
  return { ...table, columns: [...columns.values()] };
}
