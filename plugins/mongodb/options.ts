import { ConnectionString } from 'mongodb-connection-string-url';
import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import { filterOption } from '../common/filter.js';

function parseUrl(url: string): ConnectionString | undefined {
  try {
    return new ConnectionString(url);
  } catch {
    // Its message would quote the password.
    return undefined;
  }
}

const url = z
  .string()
  .trim()
  .refine(
    (text) => parseUrl(text) !== undefined,
    'must be a connection string such as mongodb://user:password@host:27017; percent-encode any @ : / ? # or % in the password, or give `password` beside it',
  );

const projection = z
  .union(
    [
      z
        .array(option.name)
        .min(1)
        .transform((fields) => Object.fromEntries(fields.map((field) => [field, 1]))),
      z.record(z.string(), z.union([z.literal([0, 1]), option.flag]).transform(Number)),
    ],
    'must be a list of fields to keep, or fields that are all 1 (keep) or all 0 (drop)',
  )
  .refine(
    ({ _id, ...fields }) => _id !== 0 && new Set(Object.values(fields)).size <= 1,
    'must either keep or drop fields, and cannot drop _id',
  );

export const optionsSchema = z
  .strictObject({
    url: url.describe('Any MongoDB connection string.'),
    username: option.text.optional(),
    password: option.text.optional(),
    database: option.name.optional().describe("Default: the URL's."),
    collection: option.name.optional(),
    collections: z
      .array(option.name)
      .min(1)
      .optional()
      .describe('Names and globs. One that starts with ! excludes.'),
    filter: filterOption.optional().describe('Extended JSON, or text in shell syntax.'),
    projection: projection.optional().describe('The fields to keep, or those to drop.'),
    batchSize: option
      .integer(1, 500_000)
      .optional()
      .describe('Documents in a batch. Default: about 12 MB of them.'),
  })
  .transform((options, context) => {
    const database = options.database ?? decodeURIComponent(parseUrl(options.url)?.pathname.slice(1) ?? '');
    const complain = (key: string, message: string): void => {
      context.addIssue({ code: 'custom', path: [key], message });
    };
    if (!database) complain('database', 'is missing, and the URL names none');
    if (/[/\\. "$\0]/.test(database)) complain('database', 'must not hold a space or any of / \\ . " $');
    if (!options.collection && !options.collections) complain('collection', 'is missing');
    if (options.collection && options.collections)
      complain('collections', 'cannot stand beside `collection`');
    return { ...options, database };
  });

export type Options = z.output<typeof optionsSchema>;
