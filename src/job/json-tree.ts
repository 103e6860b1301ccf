import { isObject, type Json, type JsonObject } from '../plugin/helpers/json.js';

/** The keys and indexes that lead to a value. */
export type Path = readonly PropertyKey[];

export interface Leaf {
  path: Path;
  text: string;
}

/** Lists every string and number in `value`. */
export function leavesOf(value: Json | undefined, path: Path = []): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number') return [{ path, text: String(value) }];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    leavesOf(item, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

/** Copies `value`, and applies `change` to each string. Keys stay as they are. */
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

/** Gives the object at a path that is known to exist. */
export function valueIn(data: JsonObject, at: Path): JsonObject | undefined {
  return at.reduce<Json | undefined>((value, key) => (value as JsonObject)[key as string], data) as
    JsonObject | undefined;
}
