import { isObject, type Json } from '../plugin/helpers/json.js';
import type { Path } from './file/native.js';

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

/** A copy of `value` with each text changed. Keys stay as they are. */
export function mapTexts(value: Json, change: (text: string, path: Path) => string, path: Path = []): Json {
  if (typeof value === 'string') return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, change, [...path, index]));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      item === undefined ? item : mapTexts(item, change, [...path, key]),
    ]),
  );
}
