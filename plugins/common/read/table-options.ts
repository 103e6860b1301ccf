// The options that tell a reader of SQL tables what to read.
/* eslint-disable @typescript-eslint/explicit-function-return-type -- a schema is its own type */
import { z } from 'zod';
import { option, type StreamInfo } from '../../../src/plugin/index.js';
import { complain, distinct, oneOrList } from '../options.js';
import { usesCurrentTime } from '../sql-text/current-time.js';
import type { Lexer } from '../sql-text/lexer.js';

const columnNames = oneOrList(option.name, 'a column').refine(distinct, 'names a column twice');

type ColumnOption = string | { name: string; sql: string };

export const columnName = (column: ColumnOption): string =>
  typeof column === 'string' ? column : column.name;

/** Refine the result with `checkTableOptions`. */
export function tableOptions(lexer: Lexer) {
  // This is SQL that becomes a part of a query.
  const fragment = option.text
    .refine((text) => !lexer.hasSeveralStatements(text), 'holds several statements')
    .transform(lexer.trimStatement);
  const sql = fragment.pipe(z.string().min(1, 'must not be empty'));
  const computed = z.strictObject({
    name: option.name.describe('The name of the field.'),
    sql: sql.describe('An expression.'),
  });
  return {
    table: option.name.optional().describe('The table or view to read.'),
    tables: z
      .array(option.name)
      .min(1)
      .optional()
      .describe('Names and globs, one stream each. One that starts with ! excludes.'),
    query: sql.optional().describe('A SELECT, in place of a table.'),
    name: option.name.optional().describe("The name of the query's stream. Default: `query`."),
    columns: z
      .array(z.union([option.name, computed], 'must be a column, or `name` and `sql`'))
      .min(1)
      .refine((list) => distinct(list.map(columnName)), 'names a column twice')
      .optional()
      .describe('The columns and expressions to read, in order. Default: those of SELECT *.'),
    where: fragment.optional().describe('A condition in SQL.'),
  };
}

/** Tells the engine which rows and columns the options select. */
export function describeSelection(
  options: {
    query?: string;
    where?: string;
    columns?: readonly ColumnOption[];
  },
  lexer: Lexer,
): Pick<StreamInfo, 'filter' | 'hides' | 'expiry'> {
  const { query, where, columns } = options;
  const timed = (['where', 'query'] as const).find((name) => usesCurrentTime(lexer, options[name] ?? ''));
  return {
    ...(timed && { expiry: { cause: `\`${timed}\` uses the current time`, isCertain: true } }),
    filter: [query, where].filter(Boolean).join(' WHERE ') || null,
    // A computed column is listed by its expression, because a new expression may hide what the old one showed.
    hides: columns && { keeps: columns.map((each) => (typeof each === 'string' ? each : each.sql)) },
  };
}

export function checkTableOptions(
  options: Partial<Record<'table' | 'tables' | 'query' | 'name', unknown>>,
  context: z.RefinementCtx,
): void {
  const [first, second] = (['table', 'tables', 'query'] as const).filter((key) => options[key] !== undefined);
  if (!first) complain(context, 'table', 'is missing; give it, `tables` or `query`');
  else if (second) complain(context, second, `cannot stand beside \`${first}\``);
  if (options.name !== undefined && first !== 'query') complain(context, 'name', 'needs `query`');
}

/** The arguments describe the defaults. */
export function keyOptions(defaultKey: string, defaultSplitBy: string) {
  return {
    key: columnNames.optional().describe(`The columns that identify a row. Default: ${defaultKey}.`),
    splitBy: columnNames
      .optional()
      .describe(`The columns whose ranges are read side by side. Default: ${defaultSplitBy}.`),
  };
}

export function batchSizeOption(rows: number) {
  return option.integer(1, 500_000).default(rows).describe('Rows in a batch, which also ends at about 8 MB.');
}
