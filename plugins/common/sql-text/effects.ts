// Finds out what a statement of the user does to a table. It goes by the words alone, and asks no server.
import type { Lexer, SqlToken } from './lexer.js';

/** `empties` leaves no row under the table's name, and `deletes` may leave some. `updates` changes or adds rows. */
export type Effect = 'empties' | 'deletes' | 'updates' | 'creates' | 'redefines';

/** The statements of one SQL dialect that affect a table. */
export interface Grammar {
  lexer: Lexer;
  /**
   * Each pattern is matched against the start of a statement's outline. An outline has one space between its tokens,
   * `<t>` for the table, `<n>` for the table's namespace, and `?` for each string and each other quoted name.
   */
  forms: readonly (readonly [pattern: string, ...effects: Effect[]])[];
  /** What stands between two statements in an outline. */
  separator: RegExp;
  /** Whether a name without quotes matches in any letter case. */
  ignoresCase: boolean;
}

interface AffectedTable {
  name: string;
  /** Its database or schema. If this is empty, it is not known, and a name in any namespace may mean the table. */
  namespace: string;
  /** Whether the name alone, with no namespace before it, means this table. */
  isInDefaultNamespace: boolean;
}

/** Returns one outline for each mention of the table or its namespace, because a table may be named like a keyword. */
function buildOutlines({ lexer, ignoresCase }: Grammar, table: AffectedTable, statement: string): string[][] {
  const isName = (token: SqlToken | undefined, name: string): boolean => {
    if (token?.kind === 'quoted') return lexer.unquote(token.source) === name;
    if (token?.kind !== 'code') return false;
    return ignoresCase ? token.source.toLowerCase() === name.toLowerCase() : token.source === name;
  };
  const tokens = lexer.significantTokens(statement);
  const words = tokens.map(({ kind, source }) => (kind === 'code' ? source : '?'));

  const outlines: string[][] = [];
  for (const [at, token] of tokens.entries()) {
    if (words[at + 1] === '.') continue;
    if (isName(token, table.namespace)) outlines.push(words.with(at, '<n>'));
    if (!isName(token, table.name)) continue;
    if (words[at - 1] !== '.') {
      if (table.isInDefaultNamespace) outlines.push(words.with(at, '<t>'));
    } else if (table.namespace === '' || isName(tokens[at - 2], table.namespace)) {
      outlines.push(words.toSpliced(at - 2, 3, '<t>'));
    }
  }
  return outlines;
}

export function matchEffects(grammar: Grammar, table: AffectedTable, statement: string): Effect[] {
  const outlines = buildOutlines(grammar, table, statement).flatMap((words) =>
    words.join(' ').split(grammar.separator),
  );
  return grammar.forms.flatMap(([pattern, ...effects]) => {
    const form = new RegExp(`^${pattern}(?: |$)`, 'i');
    return outlines.some((outline) => form.test(outline)) ? effects : [];
  });
}
