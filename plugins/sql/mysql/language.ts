import { createLexer } from '../../common/sql-text/lexer.js';
import type { Language } from '../options.js';

export const language: Language = {
  schemes: ['mysql'],
  port: 3306,
  modes: ['insert', 'upsert', 'ignore', 'replace'],
  hasZeroDates: true,
  lexer: createLexer({
    // The server runs what stands in /*! */.
    blank: /\s+|(?:--(?=\s|$)|#)[^\n]*|\/\*(?!!).*?\*\//s,
    text: /'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/s,
    quoted: /`(?:[^`]|``)*`/,
  }),
};
