import { formatList, isGlob, matchesGlob, SyncError } from '../../../src/plugin/index.js';

/**
 * A pattern that starts with ! excludes. A plain name is kept even if it is not among `names`, so that its stream
 * fails by that name. If none is left the job is refused, with `what` as in "table of shop".
 */
export function matchNames(patterns: readonly string[], names: readonly string[], what: string): string[] {
  const excluded = patterns.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1));
  const included = patterns.filter((pattern) => !pattern.startsWith('!'));
  const matched = (included.length > 0 ? included : ['*']).flatMap((pattern) =>
    isGlob(pattern) ? names.filter((name) => matchesGlob(name, pattern)) : [pattern],
  );
  const kept = [...new Set(matched)].filter(
    (name) => !excluded.some((pattern) => matchesGlob(name, pattern)),
  );
  if (kept.length > 0) return kept;
  throw SyncError.refused(
    `No ${what} matches ${formatList(patterns)}.`,
    names.length > 0
      ? `It has: ${formatList(names)}.`
      : "It has none. Check the database's name, and that this user may read it.",
  );
}
