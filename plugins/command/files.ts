import { basename } from 'node:path';

const INTERPRETER = /^((ba|da|z|k)?sh|node|python[\d.]*|ruby|perl|php|pwsh)$/;
/** After one of these comes the program's text, or a module's name. */
const INLINE = /^-([a-z]*c|m|-eval|-print|command)$/i;
const SCRIPT = /^[^\s-]\S*\.(\w*sh|[cm]?js|py|rb|pl|php|ps1)$/;

/** The program, unless it is on PATH, and an interpreter's script. Other arguments may be data, or remote paths. */
export function filesOf([program = '', ...args]: string[]): string[] {
  const own = basename(program) === program ? [] : [program];
  if (!INTERPRETER.test(basename(program))) return own;
  const first = args.find((arg) => INLINE.test(arg) || !arg.startsWith('-')) ?? '';
  return SCRIPT.test(first) || /^\.\.?\/\S+$/.test(first) ? [...own, first] : own;
}
