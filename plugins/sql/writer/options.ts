/* eslint-disable @typescript-eslint/explicit-function-return-type -- a schema is its own type */
import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { onLossOption } from '../../common/convert/loss.js';
import { distinct, statementsOption } from '../../common/options.js';
import { byPosition } from '../../common/write/positions.js';
import { timeOptions } from '../../common/time/times.js';
import { scriptOptions } from '../../common/write/scripts.js';
import { sourceOption, tableOption } from '../../common/write/shared-tables.js';
import { checkDatabase, connectionOptions, exampleUrl, urlOption } from '../client/options.js';
import type { Dialect } from '../dialect.js';

export function writerOptions(dialect: Dialect) {
  return z
    .strictObject({
      url: urlOption(dialect).describe(exampleUrl(dialect)),
      ...connectionOptions(dialect),
      table: tableOption,
      source: sourceOption,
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
        .enum(dialect.modes)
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
      ...scriptOptions(statementsOption(dialect.lexer)),
    })
    .superRefine(checkDatabase(dialect));
}

export type WriterOptions = z.output<ReturnType<typeof writerOptions>>;
