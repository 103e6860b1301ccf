import { createLexer, type SqlToken } from '../../common/sql-text/lexer.js';

export const lexer = createLexer({
  blank: /\s+|(?:--|\/\/|#[ !])[^\n]*/,
  text: /'(?:[^'\\]|\\.|'')*'|‘[^’]*’|\$(?<tag>\w*)\$.*?\$\k<tag>\$/s,
  quoted: /`(?:[^`\\]|\\.|``)*`|"(?:[^"\\]|\\.|"")*"|“[^”]*”/s,
  nestsComments: true,
  escapesNames: true,
});

export const { tokenize, significantTokens, unquote } = lexer;

/** A token's text, without the quotes if it is a quoted name. */
export function plainName({ kind, source }: SqlToken): string {
  return kind === 'quoted' ? unquote(source) : source;
}
