// Choosing columns for fields.
import type { Batch } from '../../src/plugin/index.js';
import { Source, Walker } from '../common/bson.js';
import { Census, commonest, type FieldPath, type FieldShape } from './census.js';
import { OWN_COLUMNS } from './layout.js';
import { partsOf, type Shape, typeOf } from './shapes.js';
import { type Column, newColumn } from './table.js';
import type { Target } from './target.js';

const MAX_NAME_BYTES = 200;
/** Names that ClickHouse keeps for virtual columns and for the parts of other columns. */
const TAKEN_NAME =
  /^_(row_exists|block_number|block_offset|part(ition)?(_\w+)?|table|database|shard_num|sample_factor)$|\.(null|size\d*|keys|values)$/;

const samePath = (a: FieldPath, b: FieldPath): boolean =>
  a.length === b.length && a.every((name, i) => name === b[i]);

function canName(name: string): boolean {
  const isPrintable = /^[^\p{Cc}\uFFFD]+$/u.test(name);
  return (
    isPrintable &&
    Buffer.byteLength(name) <= MAX_NAME_BYTES &&
    !TAKEN_NAME.test(name) &&
    !OWN_COLUMNS.includes(name)
  );
}

export function shapesIn(sample: Batch, { options }: Target): FieldShape[] {
  const census = new Census(options);
  const source = new Source(sample.bytes);
  for (const start of sample.offsets) census.addDocument(source, start);
  return commonest(census.all);
}

/** The shapes at one field, wherever `flatten` stops. */
function shapesAt(sample: Batch, paths: FieldPath[], { options }: Target): FieldShape[] {
  const census = new Census({ ...options, flatten: 0 });
  const field = new Walker(new Source(sample.bytes));
  const encoded = paths.map((path) => path.map((name) => Buffer.from(name)));
  for (const start of sample.offsets) {
    if (encoded.some((path) => field.find(start, path)))
      census.add(['value'], field.source, field.type, field.at);
  }
  return commonest(census.all);
}

const KEY_TYPES: Partial<Record<Shape, string>> = {
  int: 'Int64',
  long: 'Int64',
  uuid: 'UUID',
  date: typeOf('date', false),
};

/** The type of a column that the job names without one. A key of any other kind, or of several, is text. */
export function typeFor(name: string, sample: Batch, target: Target): string {
  const [found] = shapesAt(sample, target.pathsOf({ name }), target);
  if (target.keyFieldOf({ name }) === undefined) return typeOf(found?.shape ?? 'string');
  const isUniform = found?.count === sample.length && (target.stream.keyTypes?.length ?? 1) === 1;
  return (isUniform ? KEY_TYPES[found.shape] : undefined) ?? 'String';
}

/** A column that the job names. One that `overrides` only gives a source is in all else an inferred one. */
export function declaredColumn(name: string, sample: Batch, target: Target): Column {
  const { type, from, ...conversion } = target.declared.get(name)!;
  const isRenamed = from && !type && Object.keys(conversion).length === 0;
  const isInferred = isRenamed && !target.options.columns && !target.keyFieldOf({ name });
  const paths = target.pathsOf({ name });
  const [found] = isInferred ? shapesAt(sample, paths, target) : [];
  return newColumn(
    name,
    type ?? typeFor(name, sample, target),
    found && { from: paths[0], shape: found.shape },
  );
}

/** Columns for those of the fields that have none, as far as the cap allows. The commonest get them first. */
export function columnsFor(
  fields: readonly FieldShape[],
  existing: readonly Column[],
  target: Target,
): Column[] {
  const read = existing
    .filter(({ name }) => !OWN_COLUMNS.includes(name))
    .map((column) => target.pathsOf(column));
  const isRead = ({ path }: FieldShape): boolean =>
    read.flat().some((each) => samePath(each, path.slice(0, each.length)));
  const wanted = fields.filter((field) => !isRead(field) && canName(field.path.join('_')));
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
    .map(({ path, shape: found }) => {
      const base = path.join('_');
      let name = base;
      for (let n = 2; taken.has(name) || (path.length > 1 && claimed.has(name)); n++) name = `${base}_${n}`;
      taken.add(name);
      // ClickHouse takes arrays with dotted names for one Nested structure, and wants them equally long.
      const shape = name.includes('.') && partsOf(found).suffix ? 'json' : found;
      return newColumn(name, typeOf(shape), { from: samePath(path, [name]) ? undefined : path, shape });
    });
}
