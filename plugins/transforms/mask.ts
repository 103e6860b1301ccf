import { z } from 'zod';
import { option, SyncError, type TransformPlugin } from '../../src/plugin/index.js';
import { updater } from './bson/paths.js';
import { formatRaw, isContainer, isNull, type Raw, rawDocument, rawString, readEntries } from './bson/raw.js';
import { optional, paths } from './options.js';
import { editStep } from './rows.js';
import { keyFieldAt, needUnlessOptional, withText } from './shapes.js';

const options = z.strictObject({
  fields: paths.describe('The fields to mask, with all that they hold.'),
  keepFirst: option
    .integer(0)
    .optional()
    .describe('Characters to leave at the start. Default: 0, or 1 with `email`.'),
  keepLast: option.integer(0).default(0).describe('Characters to leave at the end.'),
  email: option.flag
    .default(false)
    .describe('Mask only what is before the @ of an address, and other text whole.'),
  character: option.text
    .refine((text) => Array.from(text).length === 1, 'must be one character')
    .default('*')
    .describe('What stands for each hidden character.'),
  optional,
});

type Options = z.output<typeof options>;

const DOMAIN = /@[\p{L}\p{N}.-]+$/u;

function maskText(text: string, { email, keepFirst = Number(email), keepLast, character }: Options): string {
  const domain = email ? DOMAIN.exec(text)?.[0] : '';
  const all = Array.from(domain ? text.slice(0, -domain.length) : text);
  const hidden = all.length - keepFirst - keepLast;
  // If the kept characters would be the whole text, all of it is masked.
  if (domain === undefined || hidden <= 0) return character.repeat(all.length) + (domain ?? '');
  return all.fill(character, keepFirst, keepFirst + hidden).join('') + domain;
}

function maskValue(value: Raw, given: Options): Raw {
  if (isNull(value)) return value;
  if (!isContainer(value)) return rawString(maskText(formatRaw(value), given));
  const { bytes } = rawDocument(readEntries(value).map(([name, inner]) => [name, maskValue(inner, given)]));
  return { type: value.type, bytes };
}

export const mask: TransformPlugin<Options> = {
  kind: 'transform',
  description: 'Hides the characters of fields.',
  options,
  needs: needUnlessOptional,
  create: (given) => ({
    describe(input) {
      const field = given.fields.find((each) => keyFieldAt(input, each));
      if (field)
        throw SyncError.refused(
          `Masking ${field} would give different documents the same key.`,
          'Use `hash` for it, which keeps keys apart.',
        );
      return given.fields.reduce(withText, input);
    },
    reads: (wanted) => wanted,
    hides() {
      const { fields, email, keepFirst = Number(email), keepLast, character } = given;
      const method = ['mask', email, keepFirst, keepLast, character];
      return { paths: fields, method, leavesText: true, optional: given.optional };
    },
    inertOptions: ['optional'],
    open(input) {
      const maskAll = updater(given.fields, (value) => maskValue(value, given));
      return editStep(input, maskAll);
    },
  }),
};
