// A job is bundled without its variables, so something must stand in for them while plugins look at their options.
import { leavesOf, referencesIn } from '../../job/leaves.js';
import { REFERENCE, type Variables } from '../../job/variables.js';
import { isObject, type Json } from '../../plugin/json.js';
import type { Manifest } from '../manifest.js';

export const STAND_IN = 'unset-variable';

export function variablesOf(data: Json): Manifest['variables'] {
  const references = leavesOf(data).flatMap(({ text }) => referencesIn(text));
  return [...new Set(references.map(({ name }) => name))].sort().map((name) => ({
    name,
    required: references.some((each) => each.name === name && each.fallback === undefined),
  }));
}

/** As `fill`, with a stand-in for what is unset. At the start of a URL, that is a URL too, which no one connects to. */
export function withStandIns(value: Json, variables: Variables, key = ''): Json {
  if (Array.isArray(value)) return value.map((item) => withStandIns(item, variables, key));
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, withStandIns(item ?? null, variables, name)]),
    );
  if (typeof value !== 'string') return value;
  return value.replace(REFERENCE, (_, name: string | undefined, fallback: string | undefined, start) => {
    if (name === undefined) return '${';
    const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
    const standIn = start === 0 && /url$/i.test(key) ? `https://${STAND_IN}.invalid/${STAND_IN}` : STAND_IN;
    return (given === '' ? (fallback ?? '') : (given ?? fallback)) ?? standIn;
  });
}
