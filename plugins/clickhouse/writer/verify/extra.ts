// Compares two values of the column `_extra`.
import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../../../../src/plugin/index.js';
import type { FieldColumn, FieldPath } from '../layout.js';

const isEmpty = (value: unknown): boolean => isObject(value) && Object.keys(value).length === 0;

/** Parses JSON, but keeps each number as its text, so that none loses a digit. */
function parseExactly(text: string): unknown {
  return JSON.parse(
    text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g, (all, number?: string) =>
      number ? `{"#":"${number}"}` : all,
    ),
  );
}

/** Removes the field if it is null or empty, and then each parent that has become empty. */
function removeIfBlank(value: unknown, [name, ...rest]: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  const inner = value[name!];
  if (rest.length > 0) removeIfBlank(inner, rest);
  if (inner === null || (typeof inner === 'object' && Object.keys(inner).length === 0))
    Reflect.deleteProperty(value, name!);
}

/** Removes from an array's items the field that a Nested column holds, and then the array if nothing is left in it. */
function removeFromItems(value: unknown, [name, ...rest]: FieldPath, inner: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  const items = value[name!];
  if (rest.length > 0) removeFromItems(items, rest, inner);
  else if (Array.isArray(items)) {
    for (const item of items) removeField(item, inner);
    if (items.every(isEmpty)) Reflect.deleteProperty(value, name!);
  }
}

function removeField(value: unknown, [name, ...rest]: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  if (rest.length > 0) removeField(value[name!], rest);
  if (rest.length === 0 || isEmpty(value[name!])) Reflect.deleteProperty(value, name!);
}

/**
 * Whether two values of `_extra` mean the same. A null or an empty array has no type, so it is kept in `_extra` until
 * a later document gives its field a column. Older rows then still have it there, and newer rows do not. An older row
 * may also repeat in `_extra` what its Nested columns hold.
 */
export function isSameExtra(stored: string, expected: string, columns: readonly FieldColumn[]): boolean {
  if (stored === expected) return true;
  try {
    const both = [stored, expected].map(parseExactly);
    for (const value of both) {
      for (const { paths, nesting, spills } of columns) {
        for (const path of paths) removeIfBlank(value, path);
        if (nesting && !spills) removeFromItems(value, nesting.parent, nesting.inner);
      }
    }
    return isDeepStrictEqual(both[0], both[1]);
  } catch {
    return false;
  }
}
