// Choosing columns for fields.
import { Batch } from '../../../../src/plugin/index.js';
import { BsonView, Walker } from '../../../common/bson/view.js';
import { FieldStats, commonest, type ObservedType } from '../field-stats.js';
import type { FieldPath } from '../layout.js';
import { exactType } from './field-type.js';
import { canName, columnName, OWN_COLUMNS } from '../column-names.js';
import { splitInferredType, type InferredType, typeOf } from '../../sql/inferred-types.js';
import { type Column, newColumn } from '../../sql/catalog.js';
import type { Target } from '../target.js';

const samePath = (a: FieldPath, b: FieldPath): boolean =>
  a.length === b.length && a.every((name, i) => name === b[i]);

export function shapesIn(sample: Batch, { options }: Target): ObservedType[] {
  const census = new FieldStats(options);
  const source = new BsonView(sample.bytes);
  for (const start of sample.offsets) census.addDocument(source, start);
  return commonest(census.all);
}

/** The shapes at one field, wherever `flatten` stops. */
function shapesAt(sample: Batch, paths: FieldPath[], { options }: Target): ObservedType[] {
  const census = new FieldStats({ ...options, flatten: 0 });
  const field = new Walker(new BsonView(sample.bytes));
  const encoded = paths.map((path) => path.map((name) => Buffer.from(name)));
  for (const start of sample.offsets) {
    if (encoded.some((path) => field.find(start, path)))
      census.add(['value'], field.source, field.type, field.at);
  }
  return commonest(census.all);
}

const KEY_TYPES: Partial<Record<InferredType, string>> = {
  int: 'Int64',
  long: 'Int64',
  uuid: 'UUID',
  date: typeOf('date', false),
};

/** The type of a column that the job names without one. A key of any other kind, or of several, is text. */
function typeFor(column: Pick<Column, 'name' | 'metadata'>, sample: Batch, target: Target): string {
  const isKey = target.keyFieldOf(column) !== undefined;
  const field = target.typedFieldOf(column);
  if (field) return exactType(field, !isKey && !field.required);
  const [found] = shapesAt(sample, target.pathsOf(column), target);
  if (!isKey) return typeOf(found?.type ?? 'string');
  const isUniform = found?.count === sample.length && target.keyTypes.length <= 1;
  return (isUniform ? KEY_TYPES[found.type] : undefined) ?? 'String';
}

/** A column that the job names. One that `overrides` only gives a source is in all else an inferred one. */
export function declaredColumn(name: string, sample: Batch, target: Target): Column {
  const { type, from, ...conversion } = target.declared.get(name)!;
  const isRenamed = from && !type && Object.keys(conversion).length === 0;
  const isInferred =
    isRenamed && !target.isListed && !target.keyFieldOf({ name }) && !target.typedFieldOf({ name });
  const paths = target.pathsOf({ name });
  const [found] = isInferred ? shapesAt(sample, paths, target) : [];
  return newColumn(
    name,
    type ?? typeFor({ name }, sample, target),
    found && { from: paths[0], shape: found.type },
  );
}

/** A column for each of these top-level fields, under its name if that is free. */
export function namedColumns(
  fields: readonly string[],
  existing: readonly Column[],
  sample: Batch,
  target: Target,
): Column[] {
  const taken = new Set(existing.map(({ name }) => name));
  const claimed = new Set(target.stream.schema?.map(({ name }) => name));
  return fields.map((field) => {
    const name = columnName(field, (each) => taken.has(each) || (each !== field && claimed.has(each)));
    taken.add(name);
    const note = name === field ? undefined : { from: [field] };
    return newColumn(name, typeFor({ name, metadata: note }, sample, target), note);
  });
}

/** Columns for the schema's typed fields that have none. */
export function schemaColumns(existing: readonly Column[], target: Target): Column[] {
  const held = existing
    .filter(({ name }) => !OWN_COLUMNS.includes(name))
    .map((column) => target.typedFieldOf(column));
  const lacking = (target.stream.schema ?? []).filter(
    (field) => field.type !== 'any' && !held.includes(field),
  );
  return target.isListed
    ? []
    : namedColumns(
        lacking.map(({ name }) => name),
        existing,
        Batch.from([]),
        target,
      );
}

/** Columns for those of the fields that have none, as far as the cap allows. The commonest get them first. */
export function columnsFor(
  fields: readonly ObservedType[],
  existing: readonly Column[],
  target: Target,
): Column[] {
  const read = existing
    .filter(({ name }) => !OWN_COLUMNS.includes(name))
    .map((column) => target.pathsOf(column));
  const isRead = ({ path }: ObservedType): boolean =>
    read.flat().some((each) => samePath(each, path.slice(0, each.length)));
  // An array that fills a Nested column needs no other column, and ClickHouse would refuse one of that name.
  const nested = existing.flatMap((column) => {
    const nesting = column.name.includes('.') && !column.metadata ? target.nestingOf(column) : undefined;
    return nesting ? [nesting.parent] : [];
  });
  const isNested = ({ path }: ObservedType): boolean => nested.some((parent) => samePath(parent, path));
  const wanted = fields.filter(
    (field) =>
      !isRead(field) &&
      !isNested(field) &&
      !target.extras.includes(field.path[0]!) &&
      canName(field.path.join('_')),
  );
  const chosen = new Set(
    wanted
      .toSorted((a, b) => b.count - a.count)
      .slice(0, Math.max(0, target.options.maxColumns - read.length)),
  );

  const taken = new Set(existing.map(({ name }) => name));
  // A top-level field has first claim to its own name.
  const claimed = new Set(wanted.flatMap(({ path }) => (path.length === 1 ? path : [])));
  return wanted
    .filter((field) => chosen.has(field))
    .map(({ path, type: found }) => {
      const base = path.join('_');
      let name = base;
      for (let n = 2; taken.has(name) || (path.length > 1 && claimed.has(name)); n++) name = `${base}_${n}`;
      taken.add(name);
      // ClickHouse takes arrays with dotted names for one Nested structure, and wants them equally long.
      const shape = name.includes('.') && splitInferredType(found).suffix ? 'json' : found;
      return newColumn(name, typeOf(shape), { from: samePath(path, [name]) ? undefined : path, shape });
    });
}
