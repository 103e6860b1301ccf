import { z } from 'zod';
import { option, type Shape, SyncError, type TransformPlugin } from '../../src/plugin/index.js';
import { Type } from '../common/bson/view.js';
import { get, Path } from './bson/paths.js';
import {
  type Entry,
  formatRaw,
  isNull,
  NULL,
  type Raw,
  rawDocument,
  rawString,
  readItems,
} from './bson/raw.js';
import { addIssue, path } from './options.js';
import { editStep } from './rows.js';
import { kindAt, needFields, addReadFields } from './shapes.js';

const spelledOut = z.strictObject({
  name: path.describe('Its name from here on.'),
  from: path.optional().describe('Where its value is. Default: the name.'),
  join: option.text.optional().describe('Makes text of an array, with this between its items.'),
});

type Choice = z.output<typeof spelledOut> & { from: string };

const choice = z
  .union([path, spelledOut], 'must be a field, or { name, from, join }')
  .transform((given): Choice =>
    typeof given === 'string' ? { name: given, from: given } : { ...given, from: given.from ?? given.name },
  );

const options = z.strictObject({
  fields: z
    .array(choice)
    .min(1, 'must name a field')
    .superRefine((choices, context) => {
      choices.forEach(({ name }, index) => {
        if (choices.findIndex((other) => other.name === name) < index)
          addIssue(context, [index], `gives the name ${name} a second time`);
      });
    })
    .describe('The fields to keep, in order: paths, or { name, from, join }.'),
  keepKey: option.flag
    .default(false)
    .describe('Copies a key that `fields` does not name. Otherwise such a key must be hashed or dropped.'),
});

const sourcePaths = (choices: Choice[]): string[] => choices.map(({ from }) => from);

/** Finds the choice that copies each field of the key. If the job selects none, an extra one is made. */
function keyChoices({ key }: Shape, choices: Choice[]): Choice[] {
  return key.map((name) => {
    const copies = choices.filter(({ from, join }) => from === name && join === undefined);
    const chosen = copies.find((copy) => copy.name === name) ?? copies[0];
    if (!chosen && choices.some((each) => each.name === name))
      throw SyncError.refused(
        `The selected field ${name} would replace the key.`,
        `Give it another name, or select the key too, as in { name: id, from: ${name} }.`,
      );
    return chosen ?? { name, from: name };
  });
}

function joinItems(value: Raw, join: string | undefined): Raw {
  if (join === undefined || isNull(value)) return value;
  const items = value.type === Type.Array ? readItems(value) : [value];
  return rawString(items.map((item) => formatRaw(item)).join(join));
}

export const select: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Keeps only the given fields, in their order.',
  options,
  needs: ({ fields }) => needFields(sourcePaths(fields)),
  create: ({ fields, keepKey }) => ({
    describe: (input) => ({
      key: keyChoices(input, fields).map(({ name }) => name),
      keyTypes: input.keyTypes,
      keyIsDerived: input.keyIsDerived,
      schema: fields.map(({ name, from, join }) =>
        join === undefined ? { ...kindAt(input, from), name } : { name, type: 'string' },
      ),
    }),
    reads: () => addReadFields([], sourcePaths(fields)),
    hides: (input) => ({
      keeps: sourcePaths(fields),
      passesUnnamedKey: !keepKey && input.key.some((name) => !sourcePaths(fields).includes(name)),
    }),
    inertOptions: ['keepKey'],
    open(input) {
      const choices = [...new Set([...fields, ...keyChoices(input, fields)])];
      const sources = choices.map(({ from }) => new Path(from));
      return editStep(input, (document, isDeleted) => {
        const entries = choices.flatMap(({ name, join }, index): Entry[] => {
          const value = get(document, sources[index]!);
          return !value && isDeleted ? [] : [[name, joinItems(value ?? NULL, join)]];
        });
        return rawDocument(entries);
      });
    },
  }),
};
