// Libraries drop a key named `__proto__`, or take `constructor` for a class. In a document both are ordinary
// field names, so they are hidden from those libraries and restored afterwards.
import { z } from 'zod';
import { isObject } from '../../../src/plugin/index.js';

/** Whether the value is an object literal, and not an instance of a class. */
export function isPlain(value: unknown): value is Record<string, unknown> {
  return isObject(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value) as object | null);
}

function withKeys(value: unknown, rename: (key: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => withKeys(item, rename));
  if (!isPlain(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [rename(key), withKeys(item, rename)]);
  return Object.fromEntries(entries);
}

/** No name in BSON holds a zero byte, so a hidden name is never a real one. */
const hiddenName = (name: string): string => name.replace(/^(__proto__|constructor)$/, '$1\0');
export const shownName = (name: string): string => name.replace(/^(__proto__|constructor)\0$/, '$1');

export const hideNames = <T>(value: T): T => withKeys(value, hiddenName) as T;
export const showNames = <T>(value: T): T => withKeys(value, shownName) as T;

/** The same schema, but it keeps every key. */
export function keepingNames<Output>(schema: z.ZodType<Output>): z.ZodType<Output> {
  // Without `nonoptional` the JSON Schema would not require it.
  return z.preprocess(hideNames, schema).transform(showNames).nonoptional();
}
