// Reads the parts of a table's definition, which is its engine with the arguments and clauses.
import { splitList } from './expression.js';
import { tokenize } from './lexer.js';

const CLAUSES = ['PARTITION BY', 'PRIMARY KEY', 'ORDER BY', 'SAMPLE BY', 'TTL', 'SETTINGS'] as const;

/** Splits SQL at the `keywords` that stand outside all brackets. The text before the first one has the key "". */
export function splitAtKeywords<Keyword extends string>(
  sql: string,
  keywords: readonly Keyword[],
): Partial<Record<Keyword | '', string>> {
  const starts: [keyword: Keyword | '', offset: number][] = [['', 0]];
  let depth = 0;
  let offset = 0;
  for (const { source } of tokenize(sql)) {
    if (source === '(' || source === '[') depth++;
    else if (source === ')' || source === ']') depth--;
    const keyword = depth === 0 ? keywords.find((each) => sql.startsWith(`${each} `, offset)) : undefined;
    if (keyword) starts.push([keyword, offset]);
    offset += source.length;
  }
  const parts: Partial<Record<Keyword | '', string>> = {};
  starts.forEach(([keyword, start], index) => {
    parts[keyword] ??= sql.slice(start + keyword.length, starts[index + 1]?.[1]).trim();
  });
  return parts;
}

export function clauseOf(definition: string, clause: (typeof CLAUSES)[number]): string | undefined {
  return splitAtKeywords(definition, CLAUSES)[clause];
}

/** The engine's arguments that are not strings. That leaves out the path of a replicated table, and the names in a Distributed one. */
export function engineArguments(definition: string): string[] {
  const [, list] = /\((.+)\)$/s.exec(splitAtKeywords(definition, CLAUSES)['']!) ?? [];
  return list === undefined ? [] : splitList(list).filter((item) => !item.startsWith("'"));
}
