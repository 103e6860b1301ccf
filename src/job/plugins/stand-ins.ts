// Asks a plugin about its options when their variables have no values. A fixed stand-in text takes each value's place.
import type { Json, JsonObject } from '../../plugin/helpers/json.js';
import { mapTexts, type Path } from '../json-tree.js';
import { expand, lookUpVariable, type Variables } from '../variables.js';
import type { ResolvedNode } from './registry.js';

export const STAND_IN = 'unset-variable';

/** A node or a hook, before its variables are filled. */
export interface UnfilledNode {
  at: Path;
  plugin: ResolvedNode['plugin'];
  /** The plugin's options, without the engine's keys. */
  given: JsonObject;
}

/** Gives the stand-in for a variable. At the start of a URL option it is a valid URL, which is never connected to. */
export function standInAt(path: Path, start: number): string {
  const key = path.findLast((part) => typeof part === 'string') ?? '';
  return start === 0 && /url$/i.test(key) ? `https://${STAND_IN}.invalid/${STAND_IN}` : STAND_IN;
}

/** Like `fill`, but a variable that is not set gets a stand-in. */
export function withStandIns(value: Json, variables: Variables): Json {
  return mapTexts(value, (text, path) =>
    expand(text, (reference) => lookUpVariable(reference, variables) ?? standInAt(path, reference.start)),
  );
}

/**
 * Asks which files or secrets the options name. The plugin is asked even if stand-ins make the options invalid. The
 * result is undefined if it then fails.
 */
export function askPlugin(
  plugin: UnfilledNode['plugin'],
  question: 'files' | 'secrets',
  options: Json,
): string[] | undefined {
  try {
    return (plugin[question]?.(plugin.options.safeParse(options).data ?? options) ?? []).map(String);
  } catch {
    return undefined;
  }
}
