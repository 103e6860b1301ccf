// What a user's statement does to a table, as far as its words tell.
import { type Syntax, type Token, tokensOf } from '../../common/sql-text/lexer.js';

/** `empties` leaves none of its rows under its name, and `deletes` may leave some. */
export type Effect = 'empties' | 'deletes' | 'creates' | 'redefines';

/** Any words of the same statement. */
const ANY = '(?:[^;]* )?';
const LISTED = `(?:${ANY}, )?(?:ONLY )?<t>`;
const DELETE = 'DELETE (?:(?:LOW_PRIORITY|QUICK|IGNORE) )*';

/** Each is matched at the start of a statement whose words are spaced out, with `<t>` for the table. */
const FORMS: [pattern: string, ...effects: Effect[]][] = [
  [`TRUNCATE (?:TABLE )?${LISTED}`, 'empties'],
  [`DROP TABLES? (?:IF EXISTS )?${LISTED}`, 'empties', 'redefines'],
  [`DROP (?:SCHEMA|DATABASE) (?:IF EXISTS )?(?:${ANY}, )?<s>`, 'empties', 'redefines'],
  [`RENAME TABLES? ${LISTED} TO`, 'deletes', 'redefines'],
  [`ALTER TABLE (?:IF EXISTS )?<t> RENAME (?:TO|AS)`, 'empties'],
  [`(?:RENAME|ALTER) TABLES? ${ANY}TO <t>`, 'creates', 'redefines'],
  ['CREATE (?:UNLOGGED )?TABLE (?:IF NOT EXISTS )?<t>', 'creates', 'redefines'],
  [`(?:WITH ${ANY})?${DELETE}(?:\\S+ )?FROM (?:ONLY )?<t>`, 'deletes'],
  [`${DELETE}FROM <t>(?: WHERE (?:1|1 = 1|true))?(?= ;)`, 'empties'],
  [`ALTER TABLE <t> ${ANY}(?:DROP|TRUNCATE|EXCHANGE|DETACH) PARTITION`, 'deletes'],
  ['ALTER TABLE (?:IF EXISTS )?(?:ONLY )?<t>', 'redefines'],
  [`CREATE UNIQUE INDEX ${ANY}ON <t>`, 'redefines'],
];

function isNamed(token: Token | undefined, name: string): boolean {
  if (token?.kind !== 'quoted')
    return token?.kind === 'code' && token.source.toLowerCase() === name.toLowerCase();
  const quote = token.source[0]!;
  return token.source.slice(1, -1).replaceAll(quote + quote, quote) === name;
}

/** `schema` is empty if it is not known. */
export function effectsOn(
  { schema, name }: { schema: string; name: string },
  statement: string,
  syntax: Syntax,
): Effect[] {
  const tokens = tokensOf(statement, syntax).filter(({ kind }) => kind !== 'blank');
  const words = tokens.map(({ kind, source }) => (kind === 'code' ? source : '?'));
  // One outline for each mention, since a table may be named like a keyword.
  const outlines = tokens.flatMap((token, at) => {
    if (words[at + 1] === '.') return [];
    const isQualified = words[at - 1] === '.';
    const isTable = isNamed(token, name) && (!isQualified || !schema || isNamed(tokens[at - 2], schema));
    return [
      ...(isTable ? [isQualified ? words.toSpliced(at - 2, 3, '<t>') : words.with(at, '<t>')] : []),
      ...(isNamed(token, schema) ? [words.with(at, '<s>')] : []),
    ].map((outline) => `; ${outline.join(' ')} ;`);
  });
  return FORMS.flatMap(([pattern, ...effects]) =>
    outlines.some((outline) => new RegExp(`; ${pattern} `, 'i').test(outline)) ? effects : [],
  );
}
