// A user's SQL, cut as far as telling code from text and comments goes.

export interface Token {
  /** `blank` is space or a comment, `quoted` a name in quotes, and `text` a string. */
  kind: 'blank' | 'text' | 'quoted' | 'code';
  source: string;
}

/** What a server takes for each kind of token but code. */
export type Syntax = Record<Exclude<Token['kind'], 'code'>, RegExp>;

const KINDS = ['blank', 'text', 'quoted'] as const;

export function tokensOf(sql: string, syntax: Syntax): Token[] {
  const named = KINDS.map((kind) => `(?<${kind}>${syntax[kind].source})`);
  const token = new RegExp([...named, String.raw`\{table\}|[\p{L}\d_$]+|.`].join('|'), 'gsu');
  return Array.from(sql.matchAll(token), ({ 0: source, groups }) => ({
    kind: KINDS.find((kind) => groups![kind]) ?? 'code',
    source,
  }));
}

export function joined(tokens: readonly Token[]): string {
  return tokens.map(({ source }) => source).join('');
}

/** Without the semicolons and comments at their end. */
export function bare(tokens: Token[]): Token[] {
  return tokens.slice(0, tokens.findLastIndex(({ kind, source }) => kind !== 'blank' && source !== ';') + 1);
}

/** Doubles each quote and backslash. Most text has none, and looking is much cheaper than replacing. */
export function escaped(text: string): string {
  return text.includes("'") || text.includes('\\') ? text.replace(/['\\]/g, '$&$&') : text;
}
