// The one field that a text step works on, and how its values become text.
import { z } from 'zod';
import {
  type Field,
  formatList,
  type Need,
  option,
  pluralize,
  type Shape,
  SyncError,
} from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';
import { formatExact, parseExact } from '../../common/convert/exact-number.js';

import { encoding } from '../../common/text-rows/dialect.js';
import { timeTextOptions } from '../../common/time/times.js';
import { Path } from '../bson/paths.js';
import { decimalText, formatRaw, isNull, isUuid, type Raw } from '../bson/raw.js';
import { addIssue, path } from '../options.js';
import { fieldAt, needFields, addReadFields } from '../shapes.js';

const common = z.strictObject({
  field: path.optional().describe('The field to work on.'),
  index: option.integer(0).optional().describe("Or its position in the stream's schema, from 0."),
  ...timeTextOptions,
  encoding: encoding.default('utf-8').describe('How bytes are read as text.'),
});

export type TextFieldOptions = z.output<typeof common>;

/** Builds a text step's options from the common ones and its `own`. */
export function withFieldOptions<Own extends z.ZodRawShape>(
  own: Own,
): z.ZodType<TextFieldOptions & z.output<z.ZodObject<Own>>> {
  return common.extend(own).superRefine((given, context) => {
    const { field, index } = given as TextFieldOptions;
    if ((field === undefined) !== (index === undefined)) return;
    const message = field === undefined ? 'is missing; give it or `index`' : 'cannot stand beside `index`';
    addIssue(context, ['field'], message);
  }) as never;
}

export const fieldNeeds = ({ field }: TextFieldOptions): Need[] =>
  needFields(field === undefined ? [] : [field]);

/** A position counts in the whole schema, so it needs every field. */
export function fieldReads({ field }: TextFieldOptions, wanted?: string[]): string[] | undefined {
  return field === undefined ? undefined : addReadFields(wanted, [field]);
}

/** Gives the name of the step's field. Refuses an index that the schema does not have. */
export function fieldName({ schema }: Shape, given: TextFieldOptions): string {
  if (given.field !== undefined) return given.field;
  const index = given.index!;
  if (!schema)
    throw SyncError.refused(
      "The field is given by `index`, but the source's fields have no order.",
      'Name it with `field`, or put a `select` step before this one.',
    );
  const names = schema.map(({ name }) => name);
  if (index >= names.length)
    throw SyncError.refused(
      `There is no field at index ${index}: the source gives ${pluralize(names.length, 'field')} (${formatList(names)}).`,
      `Give an index from 0 to ${names.length - 1}.`,
    );
  return names[index]!;
}

function withoutExponent(text: string): string {
  const exact = /e/i.test(text) ? parseExact(text) : undefined;
  return exact ? formatExact(exact) : text;
}

/**
 * Formats a double with Java's digits, but without an exponent. Java always writes a digit after the point, and uses an
 * exponent below 0.001 and from 10 million.
 */
function doubleText(value: number): string {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value);
  if (size === 0 || (size >= 1e-3 && size < 1e7))
    return Number.isInteger(value) ? `${value}.0` : String(value);
  return withoutExponent(value.toExponential().replace(/^(-?\d)e/, '$1.0e'));
}

export class TextField {
  readonly path: Path;
  readonly field: Field | undefined;
  private readonly decoder: InstanceType<typeof TextDecoder>;

  constructor(
    input: Shape,
    readonly options: TextFieldOptions,
  ) {
    this.path = new Path(fieldName(input, options));
    this.field = fieldAt(input, this.path.text);
    this.decoder = new TextDecoder(options.encoding, { ignoreBOM: true });
  }

  text(value: Raw): string | null {
    if (isNull(value)) return null;
    const { type, bytes } = value;
    if (type === Type.Double) return doubleText(bytes.readDoubleLE());
    if (type === Type.Decimal128) return withoutExponent(decimalText(value));
    if (type === Type.Binary && !isUuid(value)) return this.decoder.decode(bytes.subarray(5));
    return formatRaw(value, this.field?.type, this.options);
  }
}
