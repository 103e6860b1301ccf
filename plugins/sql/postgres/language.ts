import { createLexer } from '../../common/sql-text/lexer.js';
import type { Language } from '../options.js';

export const language: Language = {
  schemes: ['postgres', 'postgresql'],
  port: 5432,
  modes: ['insert', 'upsert', 'ignore'],
  hasZeroDates: false,
  hasPooling: true,
  tlsVariables: { mode: 'PGSSLMODE', ca: 'PGSSLROOTCERT' },
  lexer: createLexer({
    blank: /\s+|--[^\n]*|\/\*.*?\*\//s,
    text: /[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$(?<tag>\w*)\$.*?\$\k<tag>\$/s,
    quoted: /"(?:[^"]|"")*"/,
  }),
};
