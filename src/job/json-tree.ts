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
  return mapValues(value, (item, key) => mapTexts(item!, change, [...path, key]));
}

export function mapValues<From, To>(
  object: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

export function withoutKeys<Value>(object: Record<string, Value>, keys: string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}

/** Gives the object at a path that is known to exist. */
export function valueIn(data: JsonObject, at: Path): JsonObject | undefined {
  return at.reduce((object, key) => object[key as string] as JsonObject, data);
}
