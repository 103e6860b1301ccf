import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../../../../src/plugin/index.js';
import type { FieldColumn, FieldPath } from '../layout.js';

const isEmpty = (value: unknown): boolean => isObject(value) && Object.keys(value).length === 0;

/** Numbers become marked text, so that none loses a digit. */
function parsed(text: string): unknown {
  return JSON.parse(
    text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g, (all, number?: string) =>
      number ? `{"#":"${number}"}` : all,
    ),
  );
}

function withoutBlank(value: unknown, [name, ...rest]: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  const inner = value[name!];
  if (rest.length > 0) withoutBlank(inner, rest);
  if (inner === null || (typeof inner === 'object' && Object.keys(inner).length === 0))
    Reflect.deleteProperty(value, name!);
}

/** Takes out of an array's items the field that a Nested column holds, and the array if nothing is left in it. */
function withoutNested(value: unknown, [name, ...rest]: FieldPath, inner: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  const items = value[name!];
  if (rest.length > 0) withoutNested(items, rest, inner);
  else if (Array.isArray(items)) {
    for (const item of items) withoutField(item, inner);
    if (items.every(isEmpty)) Reflect.deleteProperty(value, name!);
  }
}

function withoutField(value: unknown, [name, ...rest]: FieldPath): void {
  if (!isObject(value) || !Object.hasOwn(value, name!)) return;
  if (rest.length > 0) withoutField(value[name!], rest);
  if (rest.length === 0 || isEmpty(value[name!])) Reflect.deleteProperty(value, name!);
}

/**
 * Whether two values of `_extra` say the same. A null or an empty array shows no type, so it stays there until a
 * later document gives its field a column, which then says the same of the older rows. An older row may also repeat
 * there what its Nested columns hold.
 */
export function isSameExtra(stored: string, expected: string, columns: readonly FieldColumn[]): boolean {
  if (stored === expected) return true;
  try {
    const both = [stored, expected].map(parsed);
    for (const value of both) {
      for (const { paths, nesting, spills } of columns) {
        for (const path of paths) withoutBlank(value, path);
        if (nesting && !spills) withoutNested(value, nesting.parent, nesting.inner);
      }
    }
    return isDeepStrictEqual(both[0], both[1]);
  } catch {
    return false;
  }
}
