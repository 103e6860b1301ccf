import { z } from 'zod';
import { CURSOR_TYPES } from '../../plugin/cursor.js';
import { option } from '../../plugin/options.js';
import { EPOCH_UNITS } from '../../plugin/helpers/time-forms.js';
import { wait } from './durations.js';

export const incremental = z
  .strictObject({
    cursor: option.name
      .optional()
      .describe('The field that grows whenever a document changes. A dotted path is allowed.'),
    changeStream: option.flag.optional().describe("Follow the source's change stream instead of a cursor."),
    onLostHistory: z
      .enum(['fail', 'reload'])
      .optional()
      .describe('What to do when the change stream cannot be continued. Default: fail.'),
    followDelay: wait
      .refine((value) => value >= 10, 'must be at least 10ms')
      .prefault('500ms')
      .describe('How long `sync run --follow` lets changes gather.'),
    lookback: option.duration
      .optional()
      .describe('How far behind the watermark each run starts. Default: 2m for a time cursor.'),
    type: z.enum(CURSOR_TYPES).optional().describe("The cursor's type. Default: found from the data."),
    unit: z
      .enum([...EPOCH_UNITS, 'none'])
      .optional()
      .describe('The unit of a time since 1970, or `none` for a counter. Default: found from the data.'),
    format: z
      .string()
      .optional()
      .describe('The format of a time in text, such as yyyy-MM-dd HH:mm:ss. Default: found from the data.'),
    timezone: option.timezone.optional().describe('The zone of that text. Default: UTC.'),
    initial: z
      .union(
        [z.string(), z.number(), z.record(z.string(), z.json())],
        'must be a cursor value or `destination`',
      )
      .optional()
      .describe("Where the first run starts: a value, or `destination` for the table's greatest."),
  })
  .refine(
    ({ unit, format }) => !(unit && format),
    'takes `unit` (for numbers) or `format` (for text), not both',
  )
  .superRefine(({ cursor, changeStream, onLostHistory, initial }, context) => {
    const complain = (key: string, message: string): void => {
      context.addIssue({ code: 'custom', path: [key], message });
    };
    if (!changeStream && cursor === undefined)
      complain('cursor', 'is missing, and so is `changeStream: true`');
    if (!changeStream && onLostHistory) complain('onLostHistory', 'needs `changeStream: true`');
    if (changeStream && initial !== undefined)
      complain(
        'initial',
        "cannot stand beside `changeStream`; use the reader's `filter`, or `sync state set`",
      );
  });
