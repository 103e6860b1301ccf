// The pieces that the option schemas of several plugins are built from.
import { z } from '../../src/plugin/index.js';
import type { Lexer } from './sql-text/lexer.js';

/** Reports a problem with the option `key`, from a check that sees all of a plugin's options. */
export function complain(context: z.RefinementCtx, key: string, message: string): void {
  context.addIssue({ code: 'custom', path: [key], message });
}

export const distinct = (names: string[]): boolean => new Set(names).size === names.length;

/** Takes one item or a list, and always gives a list. `noun` names an item in the error, as in "a column". */
export function oneOrList(item: z.ZodType<string>, noun: string, list = z.array(item)): z.ZodType<string[]> {
  return z.union([item, list], `must be ${noun} or a list of them`).transform((given) => [given].flat());
}

export type StatementsOption = z.ZodOptional<z.ZodType<string[]>>;

/** Takes SQL statements. A blank statement is left out, so that a variable can turn one off. */
export function statementsOption(lexer: Lexer, statement = z.string()): StatementsOption {
  return oneOrList(statement, 'a statement')
    .transform((given) => given.map(lexer.trimStatement).filter(Boolean))
    .optional();
}
