// Cuts SQL into tokens, just far enough to tell code from strings, quoted names and comments. It parses nothing.

export interface SqlToken {
  /** `blank` is white space or a comment, `text` is a string, and `quoted` is a name in quotes. */
  kind: 'blank' | 'text' | 'quoted' | 'code';
  source: string;
}

/** How one server spells each kind of token. Whatever none of the patterns matches is code. */
interface Syntax {
  blank: RegExp;
  text: RegExp;
  quoted: RegExp;
  /** Set if block comments can hold other block comments. No pattern can match those, so `blank` leaves them out. */
  nestsComments?: boolean;
  /** Set if a backslash escapes the next character in a quoted name. */
  escapesNames?: boolean;
}

export interface Lexer {
  /** Returns all tokens, so that joining them gives the same text again. */
  tokenize: (sql: string) => SqlToken[];
  /** Leaves out white space, comments and the semicolons at the end. */
  significantTokens: (sql: string) => SqlToken[];
  /** Removes the semicolons and comments at the end, and the white space at both ends. */
  trimStatement: (sql: string) => string;
  hasSeveralStatements: (sql: string) => boolean;
  /** Returns the name that a `quoted` token stands for. */
  unquote: (source: string) => string;
}

const KINDS = ['blank', 'text', 'quoted'] as const;
/** A word or any single character. The placeholder of `preSql` and `postSql` is one token too. */
const CODE = /\{table\}|[\p{L}\d_$]+|./u;

export function joinTokens(tokens: readonly SqlToken[]): string {
  return tokens.map(({ source }) => source).join('');
}

/** Returns the block comment that `sql` starts with. One that is never closed takes all of the text. */
function readNestedComment(sql: string): string {
  let depth = 0;
  for (const { 0: mark, index } of sql.matchAll(/\/\*|\*\//g)) {
    depth += mark === '/*' ? 1 : -1;
    if (depth === 0) return sql.slice(0, index + mark.length);
  }
  return sql;
}

export function createLexer(syntax: Syntax): Lexer {
  const alternatives = KINDS.map((kind) => `(?<${kind}>${syntax[kind].source})`);
  const pattern = new RegExp([...alternatives, CODE.source].join('|'), 'suy');

  function readToken(sql: string, start: number): SqlToken {
    if (syntax.nestsComments && sql.startsWith('/*', start))
      return { kind: 'blank', source: readNestedComment(sql.slice(start)) };
    pattern.lastIndex = start;
    const { 0: source, groups } = pattern.exec(sql)!;
    return { kind: KINDS.find((kind) => groups![kind]) ?? 'code', source };
  }

  function tokenize(sql: string): SqlToken[] {
    const tokens: SqlToken[] = [];
    for (let at = 0; at < sql.length; at += tokens.at(-1)!.source.length) tokens.push(readToken(sql, at));
    return tokens;
  }

  function trimmedTokens(sql: string): SqlToken[] {
    const tokens = tokenize(sql);
    const last = tokens.findLastIndex(({ kind, source }) => kind !== 'blank' && source !== ';');
    return tokens.slice(0, last + 1);
  }

  function unquote(source: string): string {
    const quote = source[0]!;
    const name = source.slice(1, -1);
    if (!syntax.escapesNames) return name.replaceAll(quote + quote, quote);
    return name.replace(new RegExp(`\\\\(.)|${quote}${quote}`, 'gs'), (_, escaped?: string) =>
      escaped === 'n' ? '\n' : (escaped ?? quote),
    );
  }

  return {
    tokenize,
    significantTokens: (sql) => trimmedTokens(sql).filter(({ kind }) => kind !== 'blank'),
    trimStatement: (sql) => joinTokens(trimmedTokens(sql)).trim(),
    hasSeveralStatements: (sql) => trimmedTokens(sql).some(({ source }) => source === ';'),
    unquote,
  };
}
