// The options of a column whose values a reader parses from text.
import { z } from 'zod';
import { type Field, FIELD_TYPES, type FieldType, option } from '../../../../src/plugin/index.js';
import { distinct, oneOrList } from '../../options.js';

export const columnOptions = {
  name: option.name
    .refine((name) => !name.includes('\0'), 'must not hold a zero byte')
    .describe("The field's name."),
  type: z.enum(FIELD_TYPES).optional().describe("The type of the field's values."),
  format: z.string().min(1).optional().describe('The pattern of a time, such as dd/MM/yyyy.'),
  precision: option.integer(1, 1000).optional().describe("All of a decimal's digits. Default: no limit."),
  scale: option
    .integer(0, 1000)
    .optional()
    .describe("The digits after the point, of a decimal or of a timestamp's seconds (default 3)."),
};

type ColumnOptions = z.output<z.ZodObject<typeof columnOptions>>;

export const constant = z
  .union([z.string(), z.number(), z.boolean(), z.null()], 'must be text, a number, true, false or null')
  .refine(
    (value) => !Number.isInteger(value) || Number.isSafeInteger(value),
    'is too large to be exact as a number; put it in quotes',
  );

export type Constant = z.output<typeof constant>;

export const keyOption = oneOrList(option.name, 'a field')
  .default([])
  .describe('The fields that identify a row. Default: none.');

export function columnList<Column extends z.ZodType<{ name: string }>>(column: Column): z.ZodArray<Column> {
  const areUnique = (columns: { name: string }[]): boolean => distinct(columns.map(({ name }) => name));
  return z.array(column).min(1).refine(areUnique, 'has two columns of one name');
}

export function fieldOf(column: ColumnOptions, defaultType: FieldType): Field {
  const { name, type = defaultType, precision, scale } = column;
  if (type === 'timestamp') return { name, type, scale: scale ?? 3 };
  if (type !== 'decimal') return { name, type };
  return precision === undefined ? { name, type, scale } : { name, type, precision, scale: scale ?? 0 };
}
