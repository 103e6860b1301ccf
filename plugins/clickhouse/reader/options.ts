import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import {
  batchSizeOption,
  checkTableOptions,
  columnNames,
  tableOptions,
} from '../../common/read/table-options.js';
import { serverOptions } from '../client/options.js';
import { hasSeveralStatements, trimStatement } from '../sql/lexer.js';

/** SQL that becomes a part of a query. */
const fragment = option.text
  .refine((text) => !hasSeveralStatements(text), 'holds several statements')
  .transform(trimStatement);

export const optionsSchema = z
  .strictObject({
    ...serverOptions,
    ...tableOptions(fragment),
    final: option.flag.default(true).describe('Read with FINAL where the engine merges rows.'),
    key: columnNames
      .optional()
      .describe('The columns that identify a row. Default: the sorting key, where it is unique.'),
    splitBy: columnNames
      .optional()
      .describe('The columns whose ranges are read side by side. Default: the sorting key.'),
    timezone: option.timezone
      .optional()
      .describe("The zone of times in your SQL that name none. Default: the server's."),
    batchSize: batchSizeOption(50_000),
  })
  .superRefine(checkTableOptions);

export type Options = z.output<typeof optionsSchema>;
