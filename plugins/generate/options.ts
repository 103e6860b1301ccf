import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import {
  columnList,
  columnOptions,
  constant,
  keyOption,
} from '../common/convert/from-text/column-options.js';
import { timeOptions } from '../common/time/times.js';

const sequence = z.union(
  [
    z.literal([true, 'true']).transform(() => ({ start: undefined, step: undefined })),
    z.strictObject({
      start: constant.optional().describe("The first row's value. Default: 1."),
      step: constant.optional().describe('What each row adds. Default: 1, and 1s for a timestamp.'),
    }),
  ],
  'must be true, or keys such as `start` and `step`',
);

const column = z
  .strictObject({
    ...columnOptions,
    value: constant.optional().describe('The same value for every row.'),
    random: z
      .tuple([constant, constant], 'must be [low, high]')
      .optional()
      .describe(
        '[low, high], both included. For text and bytes the length; for a boolean, the odds of false to true.',
      ),
    sequence: sequence.optional().describe('true counts from 1.'),
  })
  .refine(
    ({ value, random, sequence }) =>
      [value, random, sequence].filter((each) => each !== undefined).length === 1,
    'needs exactly one of `value`, `random` and `sequence`',
  );

export type Column = z.output<typeof column>;

export const optionsSchema = z
  .strictObject({
    count: option.integer(0).describe('How many rows.'),
    columns: columnList(column).describe(
      'The fields, in order. Their default type is string, and int64 for a sequence.',
    ),
    seed: option.integer(0).default(0).describe('The same seed gives the same rows.'),
    name: option.name.default('generated').describe("The stream's name."),
    key: keyOption,
    ...timeOptions,
  })
  .refine(({ key, columns }) => key.every((field) => columns.some(({ name }) => name === field)), {
    path: ['key'],
    error: 'must name columns',
  })
  .refine(
    ({ key, columns }) =>
      key.length === 0 || columns.some((each) => each.sequence && key.includes(each.name)),
    { path: ['key'], error: 'must include a column with a `sequence`, since other values repeat' },
  );

export type Options = z.output<typeof optionsSchema>;
