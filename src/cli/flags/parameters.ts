import { SyncError } from '../../plugin/errors.js';

const PIECE = /'([^']*)'|"((?:[^"\\]|\\[^])*)"|\\([^])/g;
const WORD = new RegExp(`(?:${PIECE.source}|[^\\s'"\\\\])+`, 'g');

function unquote(_: string, single?: string, double?: string, escaped?: string): string {
  return single ?? escaped ?? double!.replace(/\\(["\\$`])/g, '$1');
}

/** Splits as a shell does, but knows only quotes and backslashes. A $, # or & in a value is plain text. */
function splitWords(text: string): string[] {
  if (text.replace(WORD, '').trim() !== '')
    throw SyncError.refused('A -p has a quote that is not closed.', `Write it as in -p "-Da=1 -Db='x y'".`);
  return [...text.matchAll(WORD)].map(([word]) => word.replace(PIECE, unquote));
}

function parseAssignment(text: string, form: RegExp, fix: string): [string, string] {
  const [, name, value = ''] = form.exec(text) ?? [];
  if (name === undefined) throw SyncError.refused('A -p is not of the form NAME=value.', fix);
  return [name, value];
}

/** `text` is `NAME=value`, or DataX's `-Da=1 -Db='x y'`. */
function parseAssignments(text: string): [string, string][] {
  if (!/^\s*(-D|$)/.test(text))
    return [parseAssignment(text, /^([A-Za-z_]\w*)=(.*)$/s, 'Give one -p for each variable.')];
  const fix = `Start each variable with -D, and quote a value with spaces: -Db='x y'.`;
  return splitWords(text).map((word) => parseAssignment(word, /^-D([\w.-]+)(?:=(.*))?$/s, fix));
}

/** The variables of all -p flags. Commander does not parse them, because its errors would quote the value. */
export function parseParameters(given: string[]): Record<string, string> {
  const parameters = new Map<string, string>();
  for (const [name, value] of given.flatMap(parseAssignments)) {
    if ((parameters.get(name) ?? value) !== value)
      throw SyncError.refused(`-p gives ${name} two different values.`, 'Give each variable once.');
    parameters.set(name, value);
  }
  return Object.fromEntries(parameters);
}
