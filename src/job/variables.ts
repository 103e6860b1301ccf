import { isObject, type Json } from '../plugin/json.js';
import type { Issue } from './issues.js';
import type { Path } from './source-file.js';

export type Variables = Readonly<Record<string, string | undefined>>;

/** Its groups are a variable's name and its default. Without a name it is an escape, or a mistake. */
export const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?/g;

/**
 * Fills `${NAME}` and `${NAME:-default}` in every string of parsed data. What a variable holds is never
 * parsed or filled again, so it cannot add keys. A reference that cannot be filled is added to `issues`.
 */
export function fill(value: Json, variables: Variables, issues: Issue[], path: Path = []): Json {
  if (Array.isArray(value))
    return value.map((item, index) => fill(item, variables, issues, [...path, index]));
  if (isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [
        key,
        fill(item ?? null, variables, issues, [...path, key]),
      ]),
    );
  }
  if (typeof value !== 'string') return value;

  return value.replace(REFERENCE, (reference, name?: string, fallback?: string) => {
    if (reference === '$${') return '${';
    if (name === undefined) {
      issues.push({
        path,
        message: 'has a ${ that starts no ${NAME} or ${NAME:-default}; write $${ for a literal one',
      });
      return reference;
    }
    const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
    // As in a shell, an empty variable takes the default too.
    const filled = given === '' ? (fallback ?? '') : (given ?? fallback);
    if (filled === undefined) {
      issues.push({
        path,
        message: `needs the variable ${name}, which is not set; export it, or pass -p ${name}=…`,
      });
    }
    return filled ?? reference;
  });
}
