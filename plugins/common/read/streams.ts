// Finds a job's streams among the tables or collections of a database.
import { closestMatch, formatList, isGlob, matchesGlob, SyncError } from '../../../src/plugin/index.js';

/**
 * Returns the names that match. A pattern that starts with ! excludes. A plain name is kept even if it is not among
 * `names`, so that its stream fails with that name. If nothing matches, the job is refused. `what` is for that
 * error, as in "table of shop".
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

/** The fix for a name that is not among `names`. `noun` says what they name, such as "column". */
export function suggestName(name: string, names: readonly string[], noun: string): string {
  const guess = closestMatch(name, names);
  if (guess) return `Did you mean ${guess}?`;
  return names.length > 0
    ? `Its ${noun}s are: ${formatList(names)}.`
    : `It has no ${noun} that this user may read. Check \`database\` and the user's rights.`;
}

/** The error for a stream that is not among the `names` of its database. */
export function missingStream(
  database: string,
  noun: 'table' | 'collection',
  name: string,
  names: readonly string[],
): SyncError {
  return new SyncError('refused', `The database ${database} has no ${noun} named ${name}.`, {
    fix: suggestName(name, names, noun),
    code: 'stream-missing',
  });
}

/** The error for a name that is not among the `columns` of a table. */
export function missingColumn(table: string, name: string, columns: readonly { name: string }[]): SyncError {
  const names = columns.map((each) => each.name);
  return SyncError.refused(`${table} has no column named ${name}.`, suggestName(name, names, 'column'));
}
