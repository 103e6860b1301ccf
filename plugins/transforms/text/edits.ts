// The steps that replace one field with new text: `substring`, `pad`, `splice` and `hashText`. They follow DataX's
// transformers.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import {
  type Hiding,
  type Json,
  NO_SECRET,
  option,
  RowError,
  type Shape,
  type TransformPlugin,
} from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';
import { get, put, update } from '../bson/paths.js';
import { NULL, type Raw, rawArray, rawString, readItems } from '../bson/raw.js';
import { optional } from '../options.js';
import { editStep } from '../rows.js';
import { fieldAt, keyFieldAt, withField, withoutKey, withText } from '../shapes.js';
import {
  TextField,
  fieldName,
  fieldNeeds,
  type TextFieldOptions,
  fieldReads,
  withFieldOptions,
} from './field.js';

type TextStepOptions = TextFieldOptions & { optional: boolean };

/** Only `hashText` has a `secret`, which can only be `none`. */
const INERT_OPTIONS = ['optional', 'secret'];

/** No document holds a longer text. */
const MAX_LENGTH = 16 * 1024 * 1024;

/** A negative number is valid in the job and rejects rows instead, because a null value may still pass. */
const utf16Units = option.integer(-(2 ** 31), 2 ** 31 - 1);
const size = option.integer(-(2 ** 31), MAX_LENGTH);

const partOptions = {
  start: utf16Units.describe('Where the part starts, in UTF-16 units from 0.'),
  length: utf16Units.describe('How long it is at most.'),
};

/** Slices by UTF-16 units. Throws a `RangeError` if the range is not within the text. */
function sliceText(text: string, start: number, end = text.length): string {
  const wrong = [start, end].find((position) => position < 0 || position > text.length);
  if (wrong !== undefined)
    throw new RangeError(`position ${wrong} is outside its text, of length ${text.length}`);
  if (end < start) throw new RangeError('the length is negative');
  return text.slice(start, end);
}

function describe(input: Shape, name: string): Shape {
  const field = fieldAt(input, name);
  const shape = field
    ? withField(input, name, { type: 'string', required: field.required })
    : withText(input, name);
  return keyFieldAt(input, name) ? withoutKey(shape) : shape;
}

function describeHiding(input: Shape, given: TextStepOptions): Hiding {
  const naming = ['field', 'index', ...INERT_OPTIONS];
  const method = Object.entries(given).filter(([name]) => !naming.includes(name)) as Json;
  return { paths: [fieldName(input, given)], method, optional: given.optional };
}

/** Builds a step from `edit`, which gets null for a null or missing value. A `RangeError` from it rejects the row. */
function textStep<Options extends TextStepOptions>(
  description: string,
  options: z.ZodType<Options>,
  edit: (text: string | null, options: Options) => string | null,
): TransformPlugin<Options> {
  function change(value: Raw, target: TextField, given: Options): Raw {
    // A field of the schema becomes one text, whatever it holds.
    if (value.type === Type.Array && !target.field)
      return rawArray(readItems(value).map((item) => change(item, target, given)));
    try {
      const text = edit(target.text(value), given);
      // UTF-8 cannot hold half a character.
      return text === null ? value : rawString(text.replace(/\p{Surrogate}/gu, '?'));
    } catch (error) {
      throw error instanceof RangeError ? new RowError(target.path.text, error.message) : error;
    }
  }

  return {
    kind: 'transform',
    description,
    options,
    needs: (given) => (given.optional ? [] : fieldNeeds(given)),
    create: (given) => ({
      describe: (input) => describe(input, fieldName(input, given)),
      reads: (wanted) => fieldReads(given, wanted),
      hides: (input) => describeHiding(input, given),
      inertOptions: INERT_OPTIONS,
      open(input) {
        const target = new TextField(input, given);
        const { path } = target;
        return editStep(input, (document, isDeleted) => {
          if (isDeleted || get(document, path))
            return update(document, path, (value) => change(value, target, given));
          const filled = change(NULL, target, given);
          return filled === NULL ? document : put(document, path, filled);
        });
      },
    }),
  };
}

export const substring = textStep(
  "Keeps a part of a field's text.",
  withFieldOptions({ ...partOptions, optional }),
  (text, { start, length }) =>
    text === null ? null : sliceText(text, start, Math.min(start + length, text.length)),
);

export const pad = textStep(
  "Fills or cuts a field's text to one length.",
  withFieldOptions({
    side: z.enum(['left', 'right']).describe('Where to fill. Longer text always loses its end.'),
    length: size.describe('The length, in UTF-16 units.'),
    text: option.name.describe('What to fill with. It is repeated.'),
    optional,
  }),
  (given, { side, length, text }) => {
    const old = given ?? '';
    return sliceText(side === 'left' ? old.padStart(length, text) : old.padEnd(length, text), 0, length);
  },
);

export const splice = textStep(
  "Replaces a part of a field's text.",
  withFieldOptions({ ...partOptions, text: option.text.describe('What takes its place.'), optional }),
  (old, { start, length, text }) => {
    if (old === null) return null;
    return sliceText(old, 0, start) + text + sliceText(old, Math.min(start + length, old.length));
  },
);

export const hashText = textStep(
  "Hashes a field's text as DataX does, null included. For a new job, use `hash`.",
  withFieldOptions({
    algorithm: z.enum(['md5', 'sha1']).describe('The hash function.'),
    case: z.enum(['lower', 'upper']).default('lower').describe('The case of the hex digits.'),
    secret: z
      .literal(NO_SECRET)
      .optional()
      .describe('Required, to confirm a plain hash. For a hash with a secret, use `hash`.'),
    optional,
  }).refine(({ secret }) => secret !== undefined, {
    path: ['secret'],
    error:
      'is missing, and anyone can test guesses against a plain hash; use a `hash` step with a secret, or add `secret: none` to keep the plain hash',
  }),
  (text, options) => {
    const hash = createHash(options.algorithm).update(text ?? '');
    const hex = hash.digest('hex');
    return options.case === 'upper' ? hex.toUpperCase() : hex;
  },
);
