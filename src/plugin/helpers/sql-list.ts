/**
 * Splits a SQL list at the commas that are outside all brackets, and trims each item. It takes the list as tokens,
 * because only the caller knows how its dialect writes strings and quoted names, which may hold commas too.
 */
export function splitAtCommas(tokens: Iterable<string>): string[] {
  const items = [''];
  let depth = 0;
  for (const token of tokens) {
    if (token === '(' || token === '[') depth++;
    else if (token === ')' || token === ']') depth--;
    if (token === ',' && depth === 0) items.push('');
    else items.push(items.pop()! + token);
  }
  return items.map((item) => item.trim());
}
