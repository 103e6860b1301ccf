// What can be learned about a SQL expression without parsing it.
import { splitAtCommas } from '../../../src/plugin/index.js';
import { tokenize } from './lexer.js';

/** Whether `name` occurs in the expression as a word or a quoted name. Strings do not count. */
export function mentions(expression: string | undefined, name: string): boolean {
  const words = expression?.replace(/'(?:[^'\\]|\\.)*'/g, '').match(/`[^`]+`|[\p{L}_][\p{L}\d_]*/gu) ?? [];
  return words.some((word) => word.replaceAll('`', '') === name);
}

/** Whether the first token opens a parenthesis that the last token closes. */
function isParenthesized(tokens: readonly string[]): boolean {
  let depth = 0;
  const closedAt = tokens.findIndex(
    (token) => (depth += Number(token === '(') - Number(token === ')')) === 0,
  );
  return tokens[0] === '(' && closedAt === tokens.length - 1;
}

/** Returns the items of a list such as `a, f(b, c)` or `(a, b)`. */
export function splitList(list: string): string[] {
  const tokens = tokenize(list).map(({ source }) => source);
  return isParenthesized(tokens) ? splitList(list.slice(1, -1).trim()) : splitAtCommas(tokens);
}

/** Like `splitList`, but also opens the parentheses around each item, which the server may keep. */
export function flattenList(list: string): string[] {
  return splitList(list).flatMap((item) => (item === list ? item : flattenList(item)));
}
