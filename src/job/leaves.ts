import type { Json } from '../plugin/json.js';
import type { Path } from './source-file.js';
import { REFERENCE } from './variables.js';

export interface Leaf {
  path: Path;
  text: string;
}

/** Every text and number in `value`. */
export function leavesOf(value: Json | undefined, path: Path = []): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number') return [{ path, text: String(value) }];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    leavesOf(item, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

export interface Reference {
  name: string;
  fallback: string | undefined;
}

export function referencesIn(text: string): Reference[] {
  return [...text.matchAll(REFERENCE)].flatMap(([, name, fallback]) => (name ? { name, fallback } : []));
}
