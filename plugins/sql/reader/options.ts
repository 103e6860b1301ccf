/* eslint-disable @typescript-eslint/explicit-function-return-type -- a schema is its own type */
import { z } from 'zod';
import {
  batchSizeOption,
  checkTableOptions,
  keyOptions,
  tableOptions,
} from '../../common/read/table-options.js';
import { timeOptions } from '../../common/time/times.js';
import { checkDatabase, connectionOptions, exampleUrl, urlOption } from '../client/options.js';
import type { Dialect } from '../dialect.js';

const zeroDates = z
  .union([z.enum(['keep', 'null']), z.null().transform(() => 'null' as const)], 'must be keep or null')
  .default('keep')
  .describe('Whether 0000-00-00 stays that text, or is read as null.');

export function readerOptions(dialect: Dialect) {
  const url = urlOption(dialect);
  const own: object = dialect.hasZeroDates ? { zeroDates } : {};
  return z
    .strictObject({
      url: z
        .union([url, z.array(url).min(1)], 'must be a URL or a list of them')
        .describe(`${exampleUrl(dialect)}. Of a list, the first that answers.`),
      ...connectionOptions(dialect),
      ...tableOptions(dialect.lexer),
      ...keyOptions('the primary key, else a unique one', 'the key'),
      timezone: timeOptions.timezone,
      ...(own as { zeroDates: z.ZodOptional<typeof zeroDates> }),
      batchSize: batchSizeOption(20_000),
    })
    .superRefine(checkDatabase(dialect))
    .superRefine(checkTableOptions);
}

export type ReaderOptions = z.output<ReturnType<typeof readerOptions>>;
