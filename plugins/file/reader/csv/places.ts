// Where in a row each column is.
import { closestMatch, formatList, SyncError } from '../../../../src/plugin/index.js';
import type { Column } from '../options.js';

const loosely = (title: string): string =>
  title
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]/g, '');

/** A column for each title. */
export function columnsByTitle(file: string, titles: readonly string[]): Column[] {
  const seen = new Set<string>();
  return titles.map((name, index) => {
    if (name === '' || seen.has(name))
      throw SyncError.refused(
        `In the header of ${file}, column ${index + 1} has ${name ? `the name of an earlier one, ${name}` : 'no name'}.`,
        'List `columns`, with an `index` where a name is missing or repeated. If the table starts further down, set `skipLines`.',
      );
    seen.add(name);
    return { name, index };
  });
}

/** An exact match, or else the only one apart from case, spaces, dashes and underscores. */
export function placeOf(file: string, titles: readonly string[], title: string): number {
  const places = (test: (each: string) => boolean): number[] =>
    titles.flatMap((each, index) => (test(each) ? [index] : []));
  const exact = places((each) => each === title);
  const found = exact.length > 0 ? exact : places((each) => loosely(each) === loosely(title));
  if (found.length === 1) return found[0]!;
  if (found.length > 1)
    throw SyncError.refused(`${file} has several columns named ${title}.`, 'Choose one with `index`.');
  const guess = closestMatch(title, titles);
  throw SyncError.refused(
    `${file} has no column ${title}. Its columns are ${formatList(titles)}.`,
    guess
      ? `Did you mean ${guess}?`
      : 'Check `columns` and `key`, and also `header`, `skipLines` and `delimiter`.',
  );
}
