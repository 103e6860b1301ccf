// Which fields some documents have, and which of them may be a hidden field under another name.
import { distance } from 'fastest-levenshtein';
import type { Batch } from '../../plugin/batch.js';
import { isSimilar } from '../../plugin/helpers/field-names.js';
import { normalizePath } from '../../plugin/safety/hiding.js';

/** Each dotted path of one document, without positions in arrays, and the kind of its value. */
export type Fields = Map<string, string>;

/** A field that this many documents had without exception is taken to be one that every document has. */
const ENOUGH_DOCUMENTS = 20;

/** `items.0.sku` becomes `items.sku`. */
export function withoutPositions(path: string): string {
  return path.replace(/\.\d+(?=\.|$)/g, '');
}

function collectPaths(value: unknown, path: string, fields: Fields): void {
  const kind = (value as object | null | undefined)?.constructor;
  if (path !== '') fields.set(path, typeof kind === 'function' ? kind.name : 'null');
  if (Array.isArray(value)) for (const item of value) collectPaths(item, path, fields);
  else if (value != null && Object.getPrototypeOf(value) === Object.prototype)
    for (const [name, inner] of Object.entries(value))
      collectPaths(inner, path === '' ? withoutPositions(name) : withoutPositions(`${path}.${name}`), fields);
}

export function fieldsIn(batch: Batch): Fields[] {
  return Array.from(batch.offsets).flatMap((_, row) => {
    const fields: Fields = new Map();
    try {
      collectPaths(batch.row(row), '', fields);
    } catch {
      // A document that cannot be decoded shows no names here. The run rejects it later.
      return [];
    }
    return [fields];
  });
}

export function namesIn(documents: readonly Fields[]): string[] {
  return [...new Set(documents.flatMap((fields) => [...fields.keys()]))];
}

const lastSegment = (path: string): string => normalizePath(path.slice(path.lastIndexOf('.') + 1));
const parentPath = (path: string): string => path.slice(0, path.lastIndexOf('.') + 1);

/** In a short name, a replaced letter makes another word, as in `name` and `game`. */
function differsByOneCharacter(name: string, path: string): boolean {
  const shortest = normalizePath(name).length === normalizePath(path).length ? 5 : 4;
  return lastSegment(name).length >= shortest && distance(normalizePath(name), normalizePath(path)) <= 1;
}

/**
 * Whether `name` may hold what the job hides as `path`. This takes in more names than `isSimilar` does, such as those
 * with another digit, because a miss would leak a value. `_id` is never taken for `id`.
 */
export function isNear(name: string, path: string): boolean {
  if (differsByOneCharacter(name, path)) return true;
  if (name.startsWith('_') !== path.startsWith('_')) return false;
  return isSimilar(name, path) || normalizePath(name).slice(0, -1) === normalizePath(path);
}

/** Whether the paths end in a name for the same thing, as `email`, `contact.email` and `emailAddress` do. */
export function endsAlike(a: string, b: string): boolean {
  const subject = (path: string): string => lastSegment(path).replace(/(?<=.)(number|address)$/, '');
  return subject(a) === subject(b);
}

/** Whether the last segment of `longer` contains that of `path`, as `contact.emailAddress` does that of `email`. */
export function extendsName(longer: string, path: string): boolean {
  return lastSegment(longer).includes(lastSegment(path));
}

/**
 * The fields that seem to hold what `path` holds in other documents. Such a field has the same kind of value, and no
 * document has both. Its name must be similar too, unless every document used to have `path`.
 */
export function substitutesFor(path: string, documents: readonly Fields[], wasInAll: boolean): string[] {
  const holders = documents.filter((fields) => fields.has(path));
  const kinds = new Set(holders.map((fields) => fields.get(path)));
  const beside = new Set(namesIn(holders));
  const mayBeNewName = (name: string): boolean =>
    extendsName(name, path) || (holders.length >= ENOUGH_DOCUMENTS && parentPath(name) === parentPath(path));
  const found = documents
    .flatMap((fields) => [...fields])
    .filter(([name, kind]) => !beside.has(name) && kind !== 'null' && kinds.has(kind));
  return [...new Set(found.map(([name]) => name))].filter(
    (name) => isNear(name, path) || endsAlike(name, path) || (wasInAll && mayBeNewName(name)),
  );
}
