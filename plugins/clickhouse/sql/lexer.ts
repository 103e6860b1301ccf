// A user's statement, cut as ClickHouse's lexer cuts it, as far as telling code from text and comments goes.

export interface Token {
  /** `blank` is space or a comment, `quoted` a name in quotes, and `text` a string. */
  kind: 'blank' | 'text' | 'quoted' | 'code';
  source: string;
}

const TOKEN = new RegExp(
  [
    /(?<blank>\s+|(?:--|\/\/|#[ !])[^\n]*)/,
    /(?<text>'(?:[^'\\]|\\.|'')*'|‘[^’]*’|\$(?<tag>\w*)\$.*?\$\k<tag>\$)/,
    /(?<quoted>`(?:[^`\\]|\\.|``)*`|"(?:[^"\\]|\\.|"")*"|“[^”]*”)/,
    /\{table\}|[\w$]+|./,
  ]
    .map(({ source }) => source)
    .join('|'),
  'sy',
);

/** These comments nest. */
function commentAt(statement: string, start: number): string {
  let depth = 0;
  for (const { 0: mark, index } of statement.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark === '/*' ? 1 : -1;
    if (depth === 0) return statement.slice(start, start + index + 2);
  }
  return statement.slice(start);
}

function tokenAt(statement: string, start: number): Token {
  if (statement.startsWith('/*', start)) return { kind: 'blank', source: commentAt(statement, start) };
  TOKEN.lastIndex = start;
  const { 0: source, groups } = TOKEN.exec(statement)!;
  return { kind: (['blank', 'text', 'quoted'] as const).find((kind) => groups![kind]) ?? 'code', source };
}

export function tokensOf(statement: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < statement.length; at += tokens.at(-1)!.source.length)
    tokens.push(tokenAt(statement, at));
  return tokens;
}

/** Without the semicolons and comments at its end. Empty if it holds nothing else. */
export function bare(statement: string): string {
  const tokens = tokensOf(statement);
  const last = tokens.findLastIndex(({ kind, source }) => kind !== 'blank' && source !== ';');
  return tokens
    .slice(0, last + 1)
    .map(({ source }) => source)
    .join('');
}

export function significantTokens(statement: string): Token[] {
  return tokensOf(bare(statement)).filter(({ kind }) => kind !== 'blank');
}

export function unquoted(source: string): string {
  const quote = source[0]!;
  return source
    .slice(1, -1)
    .replace(new RegExp(`\\\\(.)|${quote}${quote}`, 'gs'), (_, escaped?: string) =>
      escaped === 'n' ? '\n' : (escaped ?? quote),
    );
}
