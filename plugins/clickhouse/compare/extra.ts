import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../../../src/plugin/json.js';
import type { FieldPath } from '../census.js';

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

/**
 * Whether two values of `_extra` say the same. A null or an empty array shows no type, so it stays there until a
 * later document gives its field a column, which then says the same of the older rows.
 */
export function isSameExtra(stored: string, expected: string, columns: readonly FieldPath[]): boolean {
  if (stored === expected) return true;
  try {
    const both = [stored, expected].map(parsed);
    for (const value of both) for (const path of columns) withoutBlank(value, path);
    return isDeepStrictEqual(both[0], both[1]);
  } catch {
    return false;
  }
}
