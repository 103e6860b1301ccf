// What a user's statement does to a table, as far as its words tell.
import type { TableName } from '../sql/quote.js';
import { significantTokens, type Token, unquoted } from '../sql/lexer.js';

/** `empties` leaves none of its rows under its name, and `deletes` may leave some. */
export type Effect = 'empties' | 'deletes' | 'creates' | 'redefines';

const IF = '(?:IF (?:NOT )?EXISTS |IF EMPTY )*';
const CLUSTER = String.raw`(?: ON CLUSTER \S+)?`;
const ALWAYS = 'WHERE (?:1|1 = 1|true)(?: SETTINGS .*)?$';
const EARLIER = '(?:.* , )?';

/** Patterns for the start of an outline, in which `<t>` stands for the table and `<d>` for its database. */
const FORMS: [pattern: string, ...effects: Effect[]][] = [
  [`TRUNCATE (?:TABLE )?${IF}<t>`, 'empties'],
  [`TRUNCATE (?:DATABASE|(?:ALL )?TABLES FROM) ${IF}<d>`, 'empties'],
  [`(?:DROP|DETACH|RENAME) DATABASE ${IF}<d>`, 'empties', 'redefines'],
  [`(?:DROP|DETACH) TABLE ${IF}${EARLIER}<t>`, 'empties', 'redefines'],
  ['(?:CREATE OR )?REPLACE TABLE <t>', 'empties', 'redefines'],
  [`RENAME (?:TABLE )?${EARLIER}${IF}<t> TO`, 'empties', 'redefines'],
  ['RENAME (?!DATABASE).* TO <t>', 'creates', 'redefines'],
  ['EXCHANGE TABLES (?:.* (?:AND|,) )?<t>', 'deletes', 'redefines'],
  [`CREATE (?:OR REPLACE )?TABLE ${IF}<t>`, 'creates', 'redefines'],
  ['DELETE FROM <t>', 'deletes'],
  [`DELETE FROM <t>${CLUSTER} ${ALWAYS}`, 'empties'],
  [`ALTER TABLE <t>${CLUSTER} (?:DELETE ${ALWAYS}|(?:DROP|DETACH) PARTITION ALL)`, 'empties'],
  [
    'ALTER TABLE <t> (?:.* )?(?:DELETE (?:WHERE|IN)|(?:DROP|DETACH|REPLACE) PART(?:ITION)?|TO TABLE)',
    'deletes',
  ],
  ['ALTER TABLE <t> (?:.* )?(?:ADD|DROP|MODIFY|RENAME) COLUMN', 'redefines'],
];

/** The words of a statement, with nothing that a string or a quoted name holds. */
function outline(tokens: Token[]): string[] {
  return tokens.map(({ kind, source }) => (kind === 'code' ? source : "''"));
}

/**
 * An outline for each place where `parts` stand as a whole name, with `mark` in that place alone: a table may be
 * named like a keyword.
 */
function marked(tokens: Token[], parts: string[], mark: string): string[] {
  const words = outline(tokens);
  const names = tokens.map(({ kind, source }) => (kind === 'quoted' ? unquoted(source) : source));
  const wanted = parts.flatMap((part) => ['.', part]).slice(1);
  return words.flatMap((_, start) => {
    const isWhole = words[start - 1] !== '.' && words[start + wanted.length] !== '.';
    return isWhole && wanted.every((part, index) => names[start + index] === part)
      ? words.toSpliced(start, wanted.length, mark).join(' ')
      : [];
  });
}

export function effectsOn(
  { database, name }: TableName,
  statement: string,
  defaultDatabase: string,
): Effect[] {
  const tokens = significantTokens(statement);
  const outlines = [
    ...marked(tokens, [database, name], '<t>'),
    ...(database === defaultDatabase ? marked(tokens, [name], '<t>') : []),
    ...marked(tokens, [database], '<d>'),
  ].flatMap((each) => each.split(/ PARALLEL WITH /i));
  return FORMS.flatMap(([pattern, ...effects]) =>
    outlines.some((each) => new RegExp(`^${pattern}(?: |$)`, 'i').test(each)) ? effects : [],
  );
}
