// The table that a stream gets when it has none.
import type { Batch } from '../../../../src/plugin/index.js';
import { splitList, mentions } from '../../sql/expression.js';
import { columnsFor, declaredColumn, namedColumns, schemaColumns, shapesIn } from './infer.js';
import { DELETED, EXTRA, KEY_TYPE, SOURCE, VERSION } from '../column-names.js';
import { flattened } from './nested.js';
import { writeNote } from '../../sql/comments.js';
import { identifier, literal } from '../../sql/quote.js';
import { type Column, newColumn, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

/** Without these, an acknowledged insert can be lost with the server's power, after the watermark has passed it. */
const DURABLE = { fsync_after_insert: 1, fsync_part_directory: 1 };

export const LABEL_TYPE = 'LowCardinality(String)';

export function needsSample(target: Target): boolean {
  const { declared, stream } = target;
  const held = [...declared.keys()].flatMap((name) => target.keyFieldOf({ name }) ?? []);
  const untyped = [
    ...[...declared].flatMap(([name, { type }]) => (type ? [] : name)),
    ...stream.key.filter((field) => !held.includes(field)),
  ];
  return target.infers || untyped.some((name) => !target.typedFieldOf({ name }));
}

/** In the schema's order, unless the job lists them. */
function inOrder(columns: Column[], target: Target): Column[] {
  const { schema } = target.stream;
  if (!schema || target.isListed) return columns;
  const places = new Map(schema.map(({ name }, place) => [name, place]));
  const placeOf = (column: Column): number => places.get(target.pathsOf(column)[0]![0]!) ?? -1;
  return columns.toSorted((a, b) => placeOf(a) - placeOf(b));
}

function fieldColumns(target: Target, sample: Batch): Column[] {
  const { options, declared, stream } = target;
  const given = [...declared.keys()].flatMap((name) => flattened(declaredColumn(name, sample, target)));
  const held = target.keyColumns(given).map((column) => target.keyFieldOf(column));
  const lacking = stream.key.filter((field) => !held.includes(field));
  const columns = [...namedColumns(lacking, given, sample, target), ...given];
  columns.push(...schemaColumns(columns, target));
  if (target.infers) columns.push(...columnsFor(shapesIn(sample, target), columns, target));

  // ClickHouse allows no Nullable column in these clauses.
  const clauses = [options.orderBy, options.partitionBy, options.ttl].flat();
  return inOrder(columns, target).map((column): Column => {
    const [, type] = /^Nullable\((.*)\)$/.exec(column.type) ?? [];
    const isStructural = clauses.some((clause) => mentions(clause, column.name));
    if (!type || !isStructural || declared.get(column.name)?.type) return column;
    return { ...column, type, metadata: { from: target.pathsOf(column).at(-1), required: true } };
  });
}

/** Without a key, no row stands for another, so none may be replaced. */
export function engineOf({ options: { engine, cluster }, stream: { key } }: Target): string {
  const name = engine ?? `${cluster ? 'Replicated' : ''}${key.length > 0 ? 'Replacing' : ''}MergeTree`;
  return name.endsWith('ReplacingMergeTree') ? `${name}(${VERSION}, ${DELETED})` : name;
}

/** The items of `orderBy`, as SQL. */
export function orderItems({ options }: Target, columns: readonly Column[]): string[] {
  const isColumn = (name: string): boolean => name === SOURCE || columns.some((each) => each.name === name);
  return [options.orderBy ?? []]
    .flat()
    .flatMap((each) => (isColumn(each) ? each : splitList(each)))
    .map((item) => (isColumn(item) ? identifier(item) : item));
}

export function designTable(target: Target, sample: Batch): Table {
  const { options, stream, note, keyTypes } = target;
  const engine = engineOf(target);
  const fields = fieldColumns(target, sample);
  const keys = target.keyColumns(fields);
  const before = target.isShared ? [newColumn(SOURCE, LABEL_TYPE)] : [];
  const after = keyTypes.length > 1 ? [newColumn(KEY_TYPE, LABEL_TYPE)] : [];

  // The key always ends the order, or different documents would replace each other.
  const given = orderItems(target, fields);
  const order = [
    ...new Set([...given, ...[...before, ...keys, ...after].map(({ name }) => identifier(name))]),
  ];
  const sortingKey = order.join(', ');

  const columns = [
    ...fields.map((column) =>
      keys.includes(column) && keyTypes.length === 1
        ? { ...column, metadata: keyNote(column, keyTypes[0]!, target) }
        : column,
    ),
    ...before,
    ...after,
    ...(target.infers ? [newColumn(EXTRA, 'String')] : []),
    ...(stream.key.length > 0 || mentions(engine, VERSION)
      ? [newColumn(VERSION, 'UInt64'), newColumn(DELETED, 'UInt8')]
      : []),
  ].map((column) => ({
    ...column,
    inSortingKey: order.includes(identifier(column.name)) || mentions(sortingKey, column.name),
    inPartitionKey: mentions(options.partitionBy, column.name),
  }));

  const isMergeTree = engine.includes('MergeTree');
  const settings = Object.entries({ ...(isMergeTree && DURABLE), ...options.settings }).map(
    ([name, value]) => `${name} = ${literal(value)}`,
  );
  const definition = [
    engine,
    options.partitionBy && `PARTITION BY ${options.partitionBy}`,
    isMergeTree && `ORDER BY ${sortingKey ? `(${sortingKey})` : 'tuple()'}`,
    options.ttl && `TTL ${options.ttl}`,
    settings.length > 0 && `SETTINGS ${settings.join(', ')}`,
  ];
  return {
    ...target.table,
    uuid: null,
    engine: /^\w*/.exec(engine)![0],
    definition: definition.filter(Boolean).join('\n'),
    sortingKey,
    comment: writeNote(note),
    metadata: note,
    columns,
    views: [],
    hasNoRows: true,
  };
}

export function keyNote(column: Column, keyType: string, target: Target): Column['metadata'] {
  const field = target.keyFieldOf(column)!;
  return { from: field === column.name ? undefined : [field], keyType };
}
