// What can be learned about SQL without parsing it: an expression, a list, or a table's definition.
import { splitAtCommas } from '../../../src/plugin/index.js';
import { joinTokens } from '../../common/sql-text/lexer.js';
import { tokenize } from './lexer.js';

export function withoutStrings(sql: string): string {
  return sql.replace(/'(?:[^'\\]|\\.)*'/g, '');
}

/** Removes ASC or DESC from an item of a sorting key. */
export function withoutDirection(item: string): string {
  return item.replace(/ (ASC|DESC)$/, '');
}

const WORD = /`[^`]+`|[\p{L}_][\p{L}\d_]*/gu;
const DOTTED_WORDS = new RegExp(`(?:${WORD.source})(?:\\.(?:${WORD.source}))*`, 'gu');

/**
 * Those of `names` that occur in the expression as words or quoted names. Strings do not count. `ship.city` is the
 * name `ship.city` if there is one, and otherwise may be a table and its column, or a column and its part.
 */
export function namesIn(expression: string | undefined, names: readonly string[]): string[] {
  const found = (withoutStrings(expression ?? '').match(DOTTED_WORDS) ?? []).flatMap((dotted) => {
    const words = dotted.match(WORD)!.map((word) => word.replaceAll('`', ''));
    const longer = [words.join('.'), words.slice(1).join('.')].find((name) => names.includes(name));
    return longer !== undefined && longer.includes('.') ? longer : words;
  });
  return names.filter((name) => found.includes(name));
}

/** Whether `name` may occur in the expression. */
export function mentions(expression: string | undefined, name: string): boolean {
  return namesIn(expression, [name]).length > 0;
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

/** SQL for a time as ISO 8601 text in UTC, with `scale` digits of a second. */
export function isoTimeSql(time: string, scale: number): string {
  return `concat(replaceOne(toString(toDateTime64(${time}, ${scale}, 'UTC')), ' ', 'T'), 'Z')`;
}

/** The clauses of a table's definition, which follow its engine and the engine's arguments. */
export const CLAUSES = ['PARTITION BY', 'PRIMARY KEY', 'ORDER BY', 'SAMPLE BY', 'TTL', 'SETTINGS'] as const;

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

/** The columns, indexes, projections and constraints that a CREATE TABLE lists. */
export function tableElements(createTable: string): string[] {
  const tokens = tokenize(splitAtKeywords(createTable, ['ENGINE'])['']!);
  return splitList(joinTokens(tokens.slice(tokens.findIndex(({ source }) => source === '('))));
}

export function clauseOf(definition: string, clause: (typeof CLAUSES)[number]): string | undefined {
  return splitAtKeywords(definition, CLAUSES)[clause];
}

/** The engine's arguments that are not strings. That leaves out the path of a replicated table, and the names in a Distributed one. */
export function engineArguments(definition: string): string[] {
  const [, list] = /\((.+)\)$/s.exec(splitAtKeywords(definition, CLAUSES)['']!) ?? [];
  return list === undefined ? [] : splitList(list).filter((item) => !item.startsWith("'"));
}
