// Helpers with which a step describes how it changes a stream's shape.
import {
  type Field,
  type FieldType,
  isWithin,
  type Need,
  type Shape,
  typeAt,
} from '../../src/plugin/index.js';

export type FieldKind = Omit<Field, 'name'>;

export const needFields = (paths: readonly string[]): Need[] =>
  [...new Set(paths)].map((field) => ({ field }));

/** An `optional` step may name fields that no document has. */
export const needUnlessOptional = (given: { fields: string[]; optional: boolean }): Need[] =>
  needFields(given.optional ? [] : given.fields);

export const fieldAt = ({ schema }: Shape, name: string): Field | undefined =>
  schema?.find((field) => field.name === name);

/** The field of the key that the path names or leads into. */
export const keyFieldAt = ({ key }: Shape, path: string): string | undefined =>
  key.find((name) => isWithin(path, name) || isWithin(name, path));

/** Removes the key, after a step has changed it so that it is no longer unique. */
export function withoutKey({ schema, known }: Shape): Shape {
  return { key: [], keyIsDerived: true, schema, known };
}

/** Gives `a`, `a.b` and `a.b.c` for `a.b.c`. */
export function prefixes(path: string): string[] {
  return path.split('.').map((_, index, names) => names.slice(0, index + 1).join('.'));
}

/**
 * Adds to `wanted` the top-level fields that `paths` may start with. Every prefix counts, because a field's name may
 * itself have dots.
 */
export function addReadFields(wanted: string[] | undefined, paths: readonly string[]): string[] | undefined {
  return wanted && [...new Set([...wanted, ...paths.flatMap(prefixes)])];
}

/** Puts `field` in the place of the schema's field `name`. */
export function replaceField(shape: Shape, name: string, field: Field): Shape {
  return { ...shape, schema: shape.schema?.map((each) => (each.name === name ? field : each)) };
}

/** Gives the shape after `path` is set to values of this kind, or is removed. */
export function withField(shape: Shape, path: string, kind: FieldKind | 'absent'): Shape {
  const { schema, key, known = {} } = shape;
  if (!schema) {
    const next = new Map<string, FieldType | 'absent'>();
    for (const [name, type] of Object.entries(known))
      if (!isWithin(name, path)) next.set(name, kind !== 'absent' && isWithin(path, name) ? 'any' : type);
    next.set(path, kind === 'absent' ? kind : kind.type);
    return { ...shape, known: Object.fromEntries(next) };
  }
  if (kind === 'absent') return { ...shape, schema: schema.filter(({ name }) => name !== path) };
  if (fieldAt(shape, path)) return replaceField(shape, path, { ...kind, name: path });
  if ([...key, ...schema.map(({ name }) => name)].some((name) => isWithin(path, name))) return shape;
  const name = path.split('.', 1)[0]!;
  return { ...shape, schema: [...schema, name === path ? { ...kind, name } : { name, type: 'any' }] };
}

/**
 * Gives the shape after the values at `path` have become text. A field of unknown type stays unknown, because it may be
 * a document or an array.
 */
export function withText(shape: Shape, path: string): Shape {
  const type = typeAt(shape, path);
  if (type !== 'any' && type !== 'absent')
    return withField(shape, path, { type: 'string', required: fieldAt(shape, path)?.required });
  if (!shape.known) return shape;
  const known = Object.entries(shape.known).filter(
    ([name, each]) => each === 'absent' || !isWithin(name, path),
  );
  return { ...shape, known: Object.fromEntries(known) };
}

/** What is known of the values that `path` gives. */
export function kindAt(shape: Shape, path: string): FieldKind {
  const field = fieldAt(shape, path);
  if (field) return field;
  const type = typeAt(shape, path);
  // A path may lead through an array, and a decimal of unknown width would be taken for text.
  if (path.includes('.') || type === 'absent' || type === 'decimal') return { type: 'any' };
  return type === 'timestamp' ? { type, scale: 3 } : { type };
}
