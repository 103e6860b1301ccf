import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { serverOptions } from '../server-options.js';
import { bare, significantTokens } from '../tokens.js';

const distinct = (names: string[]): boolean => new Set(names).size === names.length;

const names = z
  .union([option.name, z.array(option.name)], 'must be a column or a list of them')
  .transform((given) => [given].flat())
  .refine(distinct, 'names a column twice');

/** SQL that goes inside a statement of ours. */
const fragment = option.text
  .refine((text) => significantTokens(text).every(({ source }) => source !== ';'), 'holds several statements')
  .transform((text) => bare(text).trim());

const sql = fragment.pipe(z.string().min(1, 'must not be empty'));

const computed = z.strictObject({
  name: option.name.describe('The name of the field.'),
  sql: sql.describe('An expression.'),
});

export const optionsSchema = z
  .strictObject({
    ...serverOptions,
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
      .refine(
        (list) => distinct(list.map((each) => (typeof each === 'string' ? each : each.name))),
        'names a column twice',
      )
      .optional()
      .describe('The columns and expressions to read, in order. Default: those of SELECT *.'),
    where: fragment.optional().describe('A condition in SQL.'),
    final: option.flag.default(true).describe('Read with FINAL where the engine merges rows.'),
    key: names
      .optional()
      .describe('The columns that identify a row. Default: the sorting key, where it is unique.'),
    splitBy: names
      .optional()
      .describe('The columns whose ranges are read side by side. Default: the sorting key.'),
    timezone: option.timezone
      .optional()
      .describe("The zone of times in your SQL that name none. Default: the server's."),
    batchSize: option
      .integer(1, 500_000)
      .default(50_000)
      .describe('Rows in a batch, which also ends at about 8 MB.'),
  })
  .superRefine((options, context) => {
    const complain = (key: string, message: string): void => {
      context.addIssue({ code: 'custom', path: [key], message });
    };
    const [first, second] = (['table', 'tables', 'query'] as const).filter(
      (key) => options[key] !== undefined,
    );
    if (!first) complain('table', 'is missing; give it, `tables` or `query`');
    else if (second) complain(second, `cannot stand beside \`${first}\``);
    if (options.name !== undefined && first !== 'query') complain('name', 'needs `query`');
  });

export type Options = z.output<typeof optionsSchema>;
