import { createLexer } from '../../common/sql-text/lexer.js';

export const lexer = createLexer({
  blank: /\s+|(?:--|\/\/|#[ !])[^\n]*/,
  text: /'(?:[^'\\]|\\.|'')*'|‘[^’]*’|\$(?<tag>\w*)\$.*?\$\k<tag>\$/s,
  quoted: /`(?:[^`\\]|\\.|``)*`|"(?:[^"\\]|\\.|"")*"|“[^”]*”/s,
  nestsComments: true,
  escapesNames: true,
});

export const { tokenize, significantTokens, trimStatement, hasSeveralStatements, unquote } = lexer;
