// What steps make of a stream's shape.
import { type Field, type FieldType, type Need, type Shape, typeAt } from '../../src/plugin/index.js';

export type Kind = Omit<Field, 'name'>;

export const isWithin = (path: string, outer: string): boolean => `${path}.`.startsWith(`${outer}.`);

export const needing = (paths: readonly string[]): Need[] => [...new Set(paths)].map((field) => ({ field }));

export const fieldAt = ({ schema }: Shape, name: string): Field | undefined =>
  schema?.find((field) => field.name === name);

/** The field of the key that the path names or leads into. */
export const keyAt = ({ key }: Shape, path: string): string | undefined =>
  key.find((name) => isWithin(path, name) || isWithin(name, path));

/** For a stream whose key no longer tells its rows apart. */
export function withoutKey({ schema, known }: Shape): Shape {
  return { key: [], keyIsDerived: true, schema, known };
}

/** Gives `a`, `a.b` and `a.b.c` for `a.b.c`. */
export function prefixes(path: string): string[] {
  return path.split('.').map((_, index, names) => names.slice(0, index + 1).join('.'));
}

/** `wanted`, and the top-level names that the paths may start with: a name may itself have dots. */
export function reading(wanted: string[] | undefined, paths: readonly string[]): string[] | undefined {
  return wanted && [...new Set([...wanted, ...paths.flatMap(prefixes)])];
}

/** The shape once `path` holds values of this kind, or is gone. */
export function withField(shape: Shape, path: string, kind: Kind | 'absent'): Shape {
  const { schema, key, known = {} } = shape;
  if (!schema) {
    const others = Object.entries(known).flatMap(([name, type]): [string, FieldType | 'absent'][] => {
      if (isWithin(name, path)) return [];
      return [[name, kind !== 'absent' && isWithin(path, name) ? 'any' : type]];
    });
    return { ...shape, known: Object.fromEntries([...others, [path, kind === 'absent' ? kind : kind.type]]) };
  }
  if (kind === 'absent') return { ...shape, schema: schema.filter(({ name }) => name !== path) };
  if (fieldAt(shape, path))
    return {
      ...shape,
      schema: schema.map((field) => (field.name === path ? { ...kind, name: path } : field)),
    };
  if ([...key, ...schema.map(({ name }) => name)].some((name) => isWithin(path, name))) return shape;
  const name = path.split('.', 1)[0]!;
  return { ...shape, schema: [...schema, name === path ? { ...kind, name } : { name, type: 'any' }] };
}

/** The shape once the values at `path` have become text. What may be a document or an array may still be one. */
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
export function kindAt(shape: Shape, path: string): Kind {
  const field = fieldAt(shape, path);
  if (field) return field;
  const type = typeAt(shape, path);
  // A path may lead through an array, and a decimal of unknown width would be taken for text.
  if (path.includes('.') || type === 'absent' || type === 'decimal') return { type: 'any' };
  return type === 'timestamp' ? { type, scale: 3 } : { type };
}
