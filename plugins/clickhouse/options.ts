import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import { typeProblem } from './column-type.js';
import { OWN_COLUMNS } from './layout.js';
import { bare, significantTokens } from './tokens.js';

const URL_PARAMETERS = ['user', 'username', 'password', 'database'];

function urlProblem(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // With an unescaped / ? or # in it, a part of the password would be taken for the host.
  if (
    !url ||
    !/^https?:$/.test(url.protocol) ||
    `${url.pathname}${url.hash}`.includes('@') ||
    /^\?[^=]*@/.test(url.search)
  ) {
    return 'must be the HTTP address, such as http://user:password@host:8123; percent-encode any / ? or # in the password, or give `password` beside it';
  }
  const isKnown = [...url.searchParams.keys()].every((name) => URL_PARAMETERS.includes(name));
  return isKnown ? undefined : `takes no parameters but ${URL_PARAMETERS.join(', ')}`;
}

function checked(problemOf: (text: string) => string | undefined): z.ZodString {
  return z
    .string()
    .trim()
    .superRefine((text, context) => {
      const message = problemOf(text);
      if (message) context.addIssue({ code: 'custom', message });
    });
}

const type = checked((text) => {
  const problem = typeProblem(text);
  return problem && `has the type ${text.slice(0, 100)}, which cannot be used: ${problem}`;
});

const remedy = z.enum(['reject', 'round', 'clamp', 'null']);

const conversion = {
  onLoss: z
    .union(
      [
        remedy,
        z.null().transform(() => 'null' as const),
        z.array(remedy.or(z.null().transform(() => 'null' as const))),
      ],
      'must be reject, round, clamp or null, or a list of them',
    )
    .transform((given) => [given].flat().filter((each) => each !== 'reject'))
    .optional()
    .describe('What to do with a value that does not fit. Default: reject its document.'),
  timezone: option.timezone
    .optional()
    .describe("The zone of text that names none. Default: the column's, else UTC."),
};

const columnOptions = z.strictObject({
  type: type.optional().describe("Default: the table's, else inferred."),
  from: z
    .union([option.name, z.array(option.name).min(1)], 'must be a field, such as address.city')
    .optional()
    .describe("A dotted path, or a list of names. Default: the column's name."),
  ...conversion,
  unit: z.enum(['s', 'ms', 'us', 'ns']).optional().describe('The unit of a number that goes into a time.'),
});

export type ColumnOptions = z.output<typeof columnOptions>;

const column = z
  .union([type, z.null(), columnOptions], 'must be a type, or keys such as `type` and `from`')
  .transform((given): ColumnOptions => (typeof given === 'string' ? { type: given } : (given ?? {})));

const columns = z.record(z.string(), column).superRefine((declared, context) => {
  for (const name of Object.keys(declared).filter((each) => OWN_COLUMNS.includes(each))) {
    context.addIssue({
      code: 'custom',
      path: [name],
      message: "is one of Tidemark's own columns, which need no declaring",
    });
  }
});

const sql = z.string().trim().min(1);

const statement = checked((text) =>
  significantTokens(text).some(({ source }) => source === ';')
    ? 'holds several statements; make each an item of a list'
    : undefined,
);

/** A blank statement is left out, so that a variable can turn one off. */
const script = z
  .union([statement, z.array(statement)], 'must be a statement or a list of them')
  .transform((given) => [given].flat().map(bare).filter(Boolean))
  .optional();

export const optionsSchema = z
  .strictObject({
    url: checked(urlProblem).describe('http(s)://user:password@host:8123'),
    username: option.text.optional(),
    password: option.text.optional(),
    tls: z
      .strictObject({ ca: z.string().optional(), cert: z.string().optional(), key: z.string().optional() })
      .optional()
      .describe('PEM files: the authority to trust, and a client certificate with its key.'),
    compression: z.enum(['none', 'gzip']).default('none').describe('Of inserts. It pays on a slow link.'),
    database: option.name.optional().describe("Default: the URL's, else `default`."),
    table: option.name.default('{stream}').describe("`{stream}` is replaced by the stream's name."),
    source: option.name.optional().describe('The value of `_source` in a shared table. Default: job/stream.'),

    columns: columns.optional().describe('Only these columns, and the key.'),
    overrides: columns
      .optional()
      .describe('These columns as given, and the rest inferred or matched by name.'),
    ...conversion,
    flatten: option.integer(0, 10).default(0).describe('Levels of sub-documents that become columns.'),
    subdocuments: z
      .enum(['text', 'json'])
      .default('text')
      .describe('Extended JSON in a String, or the JSON type.'),
    maxColumns: option
      .integer(1, 5000)
      .default(300)
      .describe('Fields beyond this many columns go to `_extra`.'),
    schemaChanges: z
      .enum(['add', 'keep', 'fail'])
      .optional()
      .describe('What a new field leads to. Default: `add` for an inferred table, else `keep`.'),

    engine: sql.optional().describe('Default: ReplacingMergeTree(_version, _deleted).'),
    orderBy: z
      .union([sql, z.array(sql)], 'must be a column, an expression or a list of them')
      .optional()
      .describe('What the table is sorted by, before its key.'),
    partitionBy: sql.optional(),
    ttl: sql.optional(),
    settings: z
      .record(
        z.string().regex(/^[a-z_]\w*$/i),
        z.union([z.string(), z.number(), z.boolean().transform(Number)]),
      )
      .default({})
      .describe('Settings of the created table.'),
    cluster: option.name.optional().describe('Runs all DDL ON CLUSTER.'),
    view: z
      .union([option.flag, option.name], 'must be true or a name')
      .default(false)
      .describe('A view of the current rows. `true` names it TABLE_current.'),

    preSql: script.describe(
      'Runs before the first write, and not again on a resume. `{table}` is the table.',
    ),
    postSql: script.describe('Runs after the commit. `{table}` is the table.'),
  })
  .refine((options) => !(options.columns && options.overrides), {
    path: ['overrides'],
    error: 'cannot stand beside `columns`',
  })
  .refine((options) => !options.columns || Object.keys(options.columns).length > 0, {
    path: ['columns'],
    error: 'must not be empty',
  });

export type Options = z.output<typeof optionsSchema>;
