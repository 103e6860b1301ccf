// What can be told of a SQL expression without parsing it.
import { tokensOf } from './lexer.js';

export function mentions(expression: string | undefined, name: string): boolean {
  const words = expression?.replace(/'(?:[^'\\]|\\.)*'/g, '').match(/`[^`]+`|[\p{L}_][\p{L}\d_]*/gu) ?? [];
  return words.some((word) => word.replaceAll('`', '') === name);
}

/** The items of `a, f(b, c)` or `(a, b)`. */
export function itemsOf(list: string): string[] {
  const items = [''];
  let depth = 0;
  let groups = 0;
  for (const { source: token } of tokensOf(list)) {
    if (token === '(' || token === '[') groups += Number(depth++ === 0);
    else if (token === ')' || token === ']') depth--;
    if (token === ',' && depth === 0) items.push('');
    else items.push(items.pop()! + token);
  }
  const isWrapped = items.length === 1 && groups === 1 && /^\(.*\)$/s.test(list);
  return isWrapped ? itemsOf(list.slice(1, -1).trim()) : items.map((item) => item.trim());
}

/** Like `itemsOf`, but also opens the brackets around each item, which the server may keep. */
export function flatItemsOf(list: string): string[] {
  return itemsOf(list).flatMap((item) => (item === list ? item : flatItemsOf(item)));
}
