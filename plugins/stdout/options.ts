import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import { checkFormat, formatOptions, FORMATS } from '../common/text-rows/options.js';

export const optionsSchema = z
  .strictObject({
    format: z.enum(FORMATS).default('jsonl').describe('`text` is CSV without quoting.'),
    ...formatOptions,
    quiet: option.flag.default(false).describe('Count the rows, and print none.'),
  })
  .superRefine(checkFormat);

export type Options = z.output<typeof optionsSchema>;
