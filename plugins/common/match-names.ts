import { isGlob, matchesGlob } from '../../src/plugin/glob.js';

/** A pattern that starts with ! excludes. A plain name is kept even if it is not among `names`, so that its stream fails by that name. */
export function matchNames(patterns: readonly string[], names: readonly string[]): string[] {
  const excluded = patterns.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1));
  const included = patterns.filter((pattern) => !pattern.startsWith('!'));
  const matched = (included.length > 0 ? included : ['*']).flatMap((pattern) =>
    isGlob(pattern) ? names.filter((name) => matchesGlob(name, pattern)) : [pattern],
  );
  return [...new Set(matched)].filter((name) => !excluded.some((pattern) => matchesGlob(name, pattern)));
}
