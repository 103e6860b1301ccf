import { z } from 'zod';
import { isLocalPath, NOT_LOCAL, option } from '../../../src/plugin/index.js';
import { compression, formatByName, isGzipName } from '../../common/text-rows/dialect.js';
import { checkFormat, formatOptions, FORMATS } from '../../common/text-rows/options.js';

const path = option.name
  .refine(isLocalPath, NOT_LOCAL)
  .refine(
    (text) => !/[{}]/.test(text.replace(/\{(stream|reader|time(:[^{}]+)?)\}/g, '')),
    'takes no placeholders but {stream}, {reader}, {time} and {time:PATTERN}',
  )
  .refine((text) => !/[/\\]$/.test(text), 'must name a file, such as out/{stream}.csv')
  .refine((text) => !/\.(bz2|zip|xz|zst|xlsx?)$/i.test(text), 'must name a text file, plain or .gz');

export const optionsSchema = z
  .strictObject({
    path: path.describe(
      "The file. {stream}, {reader}, {time} (the plan's) and {time:yyyy-MM-dd} are replaced.",
    ),
    format: z
      .enum(FORMATS)
      .optional()
      .describe("`text` is CSV without quoting. Default: by the file's name, else csv."),
    mode: z
      .enum(['append', 'overwrite', 'create'])
      .default('append')
      .describe('What to do with a file that exists: add to it, empty it, or refuse.'),
    compression: compression.optional().describe('Default: gzip if the name ends in .gz.'),
    ...formatOptions,
  })
  .transform((given, context) => {
    const options = {
      ...given,
      format: given.format ?? formatByName(given.path),
      compression: given.compression ?? (isGzipName(given.path) ? 'gzip' : 'none'),
    };
    // The zone is also that of {time}, which every format can have.
    checkFormat(given.path.includes('{time') ? { ...options, timezone: undefined } : options, context);
    return options;
  });

export type Options = z.output<typeof optionsSchema>;
