// The options that the readers and writers of all SQL servers share.
/* eslint-disable @typescript-eslint/explicit-function-return-type -- a schema is its own type */
import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import { onLossOption } from '../common/convert/loss.js';
import { byPosition } from '../common/write/positions.js';
import {
  batchSizeOption,
  checkTableOptions,
  columnNames,
  distinct,
  tableOptions,
} from '../common/read/table-options.js';
import { timeOptions } from '../common/time/times.js';
import type { Lexer } from '../common/sql-text/lexer.js';
import { parseUrl, TLS_MODES } from './client/url.js';

/** What the options need to know of a server. */
export interface Language {
  /** Of its URLs, the usual one first. */
  schemes: readonly [string, ...string[]];
  port: number;
  lexer: Lexer;
  modes: readonly Mode[];
  hasZeroDates: boolean;
  /** Whether the option `pooling` applies. */
  hasPooling?: boolean;
  /** The environment variables that give the TLS mode and the authority to trust, where the job does not. */
  tlsVariables?: { mode: string; ca: string };
}

export type Mode = 'insert' | 'upsert' | 'ignore' | 'replace';

/** A blank statement is left out, so that a variable can turn one off. */
function statements({ lexer }: Language) {
  return z
    .union([z.string(), z.array(z.string())], 'must be a statement or a list of them')
    .transform((given) => [given].flat().map(lexer.trimStatement).filter(Boolean))
    .optional();
}

/** SQL that goes inside a statement of ours. */
function fragment({ lexer }: Language) {
  return option.text.transform((text, context) => {
    if (lexer.hasSeveralStatements(text))
      context.addIssue({ code: 'custom', message: 'holds several statements' });
    return lexer.trimStatement(text);
  });
}

const pooling = z
  .enum(['transaction', 'session'])
  .optional()
  .describe('How long a pooler lends a session. Default: transaction, if a pooler or a proxy answers.');

function connection(language: Language) {
  const example = `${language.schemes[0]}://user:password@host:${language.port}/database`;
  const url = z
    .string()
    .trim()
    .refine(
      (text) => parseUrl(text, language.schemes) !== undefined,
      `must be a URL such as ${example}, with no parameter but sslmode (${TLS_MODES.join(', ')}); in a name or a password percent-encode any / ? # or %, or move the password to \`password\``,
    );
  const pem = (what: string) => z.string().optional().describe(`A PEM file: ${what}.`);
  const shape = {
    username: option.text.optional().describe("Default: the URL's."),
    password: option.text.optional().describe("Default: the URL's."),
    database: option.name.optional().describe("Default: the URL's."),
    tls: z
      .strictObject({ ca: pem('the authority to trust'), cert: pem("the client's"), key: pem('its key') })
      .optional()
      .describe('Requires TLS, and verifies the server as `?sslmode=verify-full` in the URL does.'),
    session: statements(language).describe('Statements, such as SET, that apply to all of its SQL.'),
    ...((language.hasPooling ? { pooling } : {}) as { pooling: typeof pooling }),
  };
  const checkDatabase = (
    options: { url: string | string[]; database?: string },
    context: z.RefinementCtx,
  ) => {
    const lacksOne = [options.url].flat().some((each) => parseUrl(each, language.schemes)?.database === '');
    if (lacksOne && !options.database)
      context.addIssue({ code: 'custom', path: ['database'], message: 'is missing, and the URL names none' });
  };
  return { example, url, shape, checkDatabase };
}

const zeroDates = z
  .union([z.enum(['keep', 'null']), z.null().transform(() => 'null' as const)], 'must be keep or null')
  .default('keep')
  .describe('Whether 0000-00-00 stays that text, or is read as null.');

export function readerOptions(language: Language) {
  const { example, url, shape, checkDatabase } = connection(language);
  const own: object = language.hasZeroDates ? { zeroDates } : {};
  return z
    .strictObject({
      url: z
        .union([url, z.array(url).min(1)], 'must be a URL or a list of them')
        .describe(`${example}. Of a list, the first that answers.`),
      ...shape,
      ...tableOptions(fragment(language)),
      key: columnNames
        .optional()
        .describe('The columns that identify a row. Default: the primary key, else a unique one.'),
      splitBy: columnNames
        .optional()
        .describe('The columns whose ranges are read side by side. Default: the key.'),
      timezone: timeOptions.timezone,
      ...(own as { zeroDates: z.ZodOptional<typeof zeroDates> }),
      batchSize: batchSizeOption(20_000),
    })
    .superRefine(checkDatabase)
    .superRefine(checkTableOptions);
}

export function writerOptions(language: Language) {
  const { example, url, shape, checkDatabase } = connection(language);
  return z
    .strictObject({
      url: url.describe(example),
      ...shape,
      table: option.name.default('{stream}').describe("`{stream}` is replaced by the stream's name."),
      source: option.name
        .optional()
        .describe('The value of `_source` in a shared table. Default: job/stream.'),
      columns: z
        .union(
          [
            z.array(option.name).refine(distinct, 'names a column twice'),
            z.record(z.string(), option.name.nullable()),
          ],
          'must be a list of columns, or columns with the field of each',
        )
        .transform((given) =>
          Array.isArray(given)
            ? given.map((name) => ({ name, from: name }))
            : Object.entries(given).map(([name, from]) => ({ name, from: from ?? name })),
        )
        .refine((list) => list.length > 0, 'must not be empty')
        .optional()
        .describe('Only these columns: a list, or each with the dotted path of its field.'),
      byPosition,
      mode: z
        .enum(language.modes)
        .optional()
        .describe(
          "What a row does to one with its key. Default: upsert if the stream's key is unique there.",
        ),
      ...timeOptions,
      emptyAsNull: option.flag
        .default(false)
        .describe('Store empty text as NULL in columns that take no text.'),
      nullAsDefault: option.flag
        .default(false)
        .describe('A null leaves a NOT NULL column to the server, if that computes its default.'),
      onLoss: onLossOption(),
      preSql: statements(language).describe(
        'Runs before the first write, and not again on a resume. `{table}` is the table.',
      ),
      postSql: statements(language).describe('Runs after the commit. `{table}` is the table.'),
    })
    .superRefine(checkDatabase);
}

export type ReaderOptions = z.output<ReturnType<typeof readerOptions>>;
export type WriterOptions = z.output<ReturnType<typeof writerOptions>>;
