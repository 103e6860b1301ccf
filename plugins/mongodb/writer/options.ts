import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { distinct, oneOrList } from '../../common/options.js';
import { filterOption } from '../../common/read/filter.js';
import { onLossOption } from '../../common/convert/loss.js';
import { byPosition } from '../../common/write/positions.js';
import { timeOptions } from '../../common/time/times.js';
import { tableOption } from '../../common/write/shared-tables.js';
import { serverOptions, withDatabase } from '../client/options.js';

const SCALAR_TYPES = [
  'string',
  'int32',
  'int64',
  'double',
  'decimal',
  'boolean',
  'timestamp',
  'bytes',
  'uuid',
  'objectId',
  'json',
] as const;

export type ScalarType = (typeof SCALAR_TYPES)[number];

const fieldName = option.name.refine((name) => !/^\$|\0/.test(name), 'must not start with $');

const regex = z.string().transform((source, context) => {
  try {
    return new RegExp(source);
  } catch {
    context.addIssue({ code: 'custom', message: 'must be a regular expression' });
    return z.NEVER;
  }
});

const fieldOptions = z
  .strictObject({
    name: fieldName.describe('Its name in the collection.'),
    from: option.name.optional().describe('A dotted path. Default: its name.'),
    type: z
      .enum([...SCALAR_TYPES, 'array'])
      .optional()
      .describe('What it is converted to. Default: it stays as it is.'),
    split: z
      .union(
        [
          z.string().min(1),
          z.strictObject({ regex: regex.describe('A regular expression.') }).transform(({ regex }) => regex),
        ],
        'must be text, or { regex: … }',
      )
      .optional()
      .describe('What separates the items of an array in text. Default: the text is JSON.'),
    items: z.enum(SCALAR_TYPES).optional().describe("What an array's items are converted to."),
  })
  .refine(({ type, split, items }) => type === 'array' || (split ?? items) === undefined, {
    path: ['type'],
    error: 'must be array, since `split` or `items` is given',
  });

export type FieldOptions = z.output<typeof fieldOptions>;

const fields = z
  .array(
    z
      .union([fieldName, fieldOptions], 'must be a name, or keys such as `name` and `type`')
      .transform((given): FieldOptions => (typeof given === 'string' ? { name: given } : given)),
  )
  .min(1, 'must not be empty')
  .refine((all) => distinct(all.map(({ name }) => name)), 'must not name a field twice');

export const optionsSchema = z
  .strictObject({
    ...serverOptions,
    collection: tableOption,
    source: option.name
      .optional()
      .describe('The value of `_id._source` in a shared collection. Default: job/stream.'),
    mode: z
      .enum(['insert', 'upsert'])
      .optional()
      .describe('Default: `upsert`, which replaces whole documents, if there is a key; else `insert`.'),
    key: oneOrList(fieldName, 'a field', z.array(fieldName).min(1))
      .optional()
      .describe("The written fields by which an upsert finds its document. Default: the stream's key."),
    fields: fields.optional().describe('Only these fields. Default: each document as it is.'),
    byPosition,
    ...timeOptions,
    emptyAsNull: option.flag.default(false).describe('Empty text becomes null in a field of another `type`.'),
    onLoss: onLossOption(['round', 'truncate']),
    clear: z
      .union([z.literal('drop'), filterOption], 'must be drop, or a query')
      .optional()
      .describe('What to remove before a copy, and not again on a resume: `drop`, or a filter.'),
  })
  .refine(({ mode, key }) => !(key && mode === 'insert'), {
    path: ['key'],
    error: 'cannot stand beside `mode: insert`',
  })
  .refine(({ source, key, mode }) => source === undefined || !(key ?? mode === 'insert'), {
    path: ['source'],
    error: 'cannot stand beside `key` or `mode: insert`, which leave `_id` as it is',
  })
  .refine(({ byPosition, fields }) => !byPosition || fields, {
    path: ['fields'],
    error: 'is missing, and `byPosition` needs it',
  })
  .transform(withDatabase);

export type Options = z.output<typeof optionsSchema>;
