import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { complain, distinct } from '../../common/options.js';
import { filterOption } from '../../common/read/filter.js';
import { serverOptions, withDatabase } from '../client/options.js';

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

const keyField = option.name.refine(
  (field) => !/^\$|\./.test(field),
  'must be a top-level field; a view can move an inner one there with $set',
);

export const optionsSchema = z
  .strictObject({
    ...serverOptions,
    collection: option.name.optional().describe('The one collection or view to read.'),
    collections: z
      .array(option.name)
      .min(1)
      .optional()
      .describe('Names and globs. One that starts with ! excludes.'),
    filter: filterOption.optional().describe('Extended JSON, or text in shell syntax.'),
    projection: projection.optional().describe('The fields to keep, or those to drop.'),
    key: z
      .union(
        [keyField.transform((field) => [field]), z.array(keyField).min(1)],
        'must be a field or a list of fields',
      )
      .refine(distinct, 'names a field twice')
      .default(['_id'])
      .describe('The top-level fields that identify a document, where `_id` repeats.'),
    optional: option.flag
      .default(false)
      .describe('Allows `projection` to drop a field that no document has. Otherwise that is refused.'),
    batchSize: option
      .integer(1, 500_000)
      .optional()
      .describe('Documents in a batch. Default: about 12 MB of them.'),
  })
  .transform((given, context) => {
    const options = withDatabase(given, context);

    if (!options.collection && !options.collections) complain(context, 'collection', 'is missing');
    if (options.collection && options.collections)
      complain(context, 'collections', 'cannot stand beside `collection`');
    return options;
  });

export type Options = z.output<typeof optionsSchema>;
