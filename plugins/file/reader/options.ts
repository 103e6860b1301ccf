import { z } from 'zod';
import { isLocalPath, NOT_LOCAL, option } from '../../../src/plugin/index.js';
import {
  columnList,
  columnOptions,
  constant,
  keyOption,
} from '../../common/convert/from-text/column-options.js';
import { compression, delimiter, encoding } from '../../common/text-rows/dialect.js';
import { timeOptions } from '../../common/time/times.js';

const columnKeys = z
  .strictObject({
    ...columnOptions,
    index: option.integer(0).optional().describe('Its place in a row, from 0.'),
    from: option.name.optional().describe('Its title in the header, or a dotted path. Default: its name.'),
    value: constant.optional().describe('The same value for every row.'),
  })
  .refine(
    ({ index, from, value }) => [index, from, value].filter((each) => each !== undefined).length <= 1,
    'takes only one of `index`, `from` and `value`',
  );

export type Column = z.output<typeof columnKeys>;

const column = z
  .union([option.name, columnKeys], 'must be a name, or keys such as `name` and `type`')
  .transform((given): Column => (typeof given === 'string' ? { name: given } : given));

export const optionsSchema = z
  .strictObject({
    path: z
      .union([option.name, z.array(option.name).min(1)], 'must be a path or a list of them')
      .transform((given) => [given].flat())
      .refine((paths) => paths.every(isLocalPath), NOT_LOCAL)
      .describe('Files, folders and globs with *, ** and ?. Together they are one stream.'),
    name: option.name.optional().describe("The stream's name. Default: from the first path."),
    format: z.enum(['csv', 'tsv', 'jsonl']).optional().describe("Default: by each file's name, else csv."),
    encoding: encoding
      .default('utf-8')
      .describe('Such as gbk, windows-1252 or utf-16. A byte order mark overrules it.'),
    compression: compression.optional().describe("Default: by each file's name and first bytes."),
    skipLines: option.integer(0).default(0).describe('Lines to pass over at the top of each file.'),
    header: option.flag.default(true).describe("Whether the first row holds the columns' names."),
    delimiter: delimiter
      .optional()
      .describe('Between values. Default: the comma, semicolon, tab or | that the header has most of.'),
    quote: z
      .union(
        [z.literal([false, 'false', '']).transform(() => false as const), z.string().length(1)],
        'must be one character, or false',
      )
      .default('"')
      .describe('What encloses a value, or false if nothing does.'),
    escape: z
      .string()
      .length(1, 'must be one character')
      .optional()
      .describe('What comes before a quote within quotes, such as \\. Default: another quote.'),
    trim: option.flag
      .optional()
      .describe('Remove the spaces around values. Default: only if the header has one at each delimiter.'),
    skipBlank: z
      .enum(['rows', 'lines', 'none'])
      .default('rows')
      .describe('What to pass over: rows whose values are all blank, only empty lines, or nothing.'),
    nullText: z
      .union([option.text, z.array(option.text)], 'must be text or a list of texts')
      .transform((given) => [given].flat())
      .default([])
      .describe('What stands for null, such as NULL or \\N.'),
    emptyAsNull: option.flag
      .default(true)
      .describe('Read a blank value as null in a column that is not text. Otherwise its row is rejected.'),
    decimalMark: z
      .enum(['.', ','])
      .optional()
      .describe('What starts the fraction of a number. Default: a point.'),
    thousandsMark: z.enum([',', '.', ' ', "'"]).optional().describe('What groups the digits of a number.'),
    columns: columnList(column)
      .optional()
      .describe('Only these, with their types. Default: all, and from CSV as text.'),
    key: keyOption,
    ...timeOptions,
  })
  .refine(({ decimalMark = '.', thousandsMark }) => decimalMark !== thousandsMark, {
    path: ['thousandsMark'],
    error: 'must differ from `decimalMark`',
  });

export type Options = z.output<typeof optionsSchema>;
