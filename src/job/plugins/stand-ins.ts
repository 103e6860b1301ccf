// Asking a plugin about options whose variables are not set, or must not count.
import type { Json, JsonObject } from '../../plugin/helpers/json.js';
import { mapTexts, type Path } from '../json-tree.js';
import { expand, valueOf, type Variables } from '../variables.js';
import type { ResolvedNode } from './registry.js';

export const STAND_IN = 'unset-variable';

/** A node or a hook, before its variables are filled. */
export interface Unfilled {
  at: Path;
  plugin: ResolvedNode['plugin'];
  /** Its keys but the engine's. */
  given: JsonObject;
}

/** At the start of a URL it is a URL too, which no one connects to. */
export function standInAt(path: Path, start: number): string {
  const key = path.findLast((part) => typeof part === 'string') ?? '';
  return start === 0 && /url$/i.test(key) ? `https://${STAND_IN}.invalid/${STAND_IN}` : STAND_IN;
}

/** As `fill`, with a stand-in for what is unset. */
export function withStandIns(value: Json, variables: Variables): Json {
  return mapTexts(value, (text, path) =>
    expand(text, (reference) => valueOf(reference, variables) ?? standInAt(path, reference.start)),
  );
}

/** What the plugin says of these options. If stand-ins make them invalid it is asked all the same, and may fail. */
export function ask(
  plugin: Unfilled['plugin'],
  question: 'files' | 'secrets',
  options: Json,
): string[] | undefined {
  try {
    return (plugin[question]?.(plugin.options.safeParse(options).data ?? options) ?? []).map(String);
  } catch {
    return undefined;
  }
}
