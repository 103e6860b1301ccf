// The options of the writers that turn rows into lines of text.
import iconv from 'iconv-lite';
import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { complain } from '../options.js';
import { timeTextOptions } from '../time/times.js';
import { delimiter, encoding } from './dialect.js';

export const FORMATS = ['csv', 'tsv', 'text', 'jsonl'] as const;

export const formatOptions = {
  delimiter: delimiter.optional().describe('Between values. Default: a comma, and a tab for `tsv`.'),
  newline: z.string().min(1).default('\n').describe('What ends a row, such as "\\r\\n".'),
  header: z
    .union([option.flag, z.array(option.text).min(1)], 'must be true, false or a list of titles')
    .optional()
    .describe("A first row of the columns' names, or of these titles. Default: true for `csv` and `tsv`."),
  encoding: encoding
    .refine((name) => iconv.encodingExists(name), 'must be an encoding that can be written, such as gbk')
    .default('utf-8')
    .describe('Such as gbk. A row that it cannot hold is rejected.'),
  bom: option.flag.default(false).describe('Start with a byte order mark, by which Excel knows UTF-8.'),
  nullText: option.text.optional().describe('What stands for null. Default: nothing.'),
  bytes: z
    .enum(['base64', 'text'])
    .optional()
    .describe('How bytes are written. `text` rejects those that are not UTF-8. Default: base64.'),
  columns: z
    .array(option.name)
    .min(1)
    .optional()
    .describe("Only these fields, which may be dotted paths. Default: the stream's."),
  ...timeTextOptions,
};

export type FormatOptions = z.output<z.ZodObject<typeof formatOptions>> & {
  format: (typeof FORMATS)[number];
};

/** Adds an issue for each option that does not go with the others. */
export function checkFormat(options: FormatOptions, context: z.RefinementCtx): void {
  const { format, nullText = '', newline } = options;
  if (format === 'jsonl') {
    for (const key of ['delimiter', 'header', 'nullText', 'bytes', 'timezone', 'formats'] as const) {
      if (options[key]) complain(context, key, 'does not apply to the format jsonl');
    }
    if (!/^\r?\n$/.test(newline))
      complain(context, 'newline', 'must be "\\n" or "\\r\\n" for the format jsonl');
  } else if ([delimiterOf(options), newline, '\n', '\r', '"'].some((each) => nullText.includes(each))) {
    complain(context, 'nullText', 'must not hold the delimiter, a line break or a quote');
  }
  if (options.bom && !isUnicode(options.encoding))
    complain(context, 'bom', 'needs the encoding utf-8 or utf-16');
}

export function delimiterOf({ delimiter, format }: FormatOptions): string {
  return delimiter ?? (format === 'tsv' ? '\t' : ',');
}

export function isUnicode(encoding: string): boolean {
  return encoding.startsWith('utf');
}
