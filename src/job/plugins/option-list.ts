// Lists the options of a plugin or of the job from their schema, for `sync plugins` and the docs.
import { z } from 'zod';
import { isObject, type Json } from '../../plugin/helpers/json.js';

type Schema = z.core.JSONSchema.JSONSchema;

export interface OptionEntry {
  /** A dotted path, with `[]` for the items of a list and `*` for any key. */
  name: string;
  type: string;
  required: boolean;
  default: Json;
  description: string;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'number',
  boolean: 'flag',
  object: 'map',
  array: 'list',
};

const schemasIn = (...values: unknown[]): Schema[] => values.flat().filter(isObject);

function alternatives(schema: Schema): Schema[] {
  const choices = schemasIn(schema.anyOf, schema.oneOf);
  return choices.length > 0 && !schema.title ? choices.flatMap(alternatives) : [schema];
}

function formatType(schema: Schema): string {
  const all = alternatives(schema).flatMap((each) => {
    const values = each.enum ?? (each.const === undefined ? undefined : [each.const]);
    const types = [each.type ?? 'any'].flat().filter((type) => type !== 'null');
    return each.title ?? values?.map(String) ?? types.map((type) => TYPE_NAMES[type] ?? type);
  });
  return [...new Set(all)].filter(Boolean).join(' | ');
}

function listEntries(schema: Schema, path: string): OptionEntry[] {
  return alternatives(schema).flatMap(({ properties = {}, required = [], items, additionalProperties }) => [
    ...Object.entries(properties).flatMap(([key, given]) => {
      const [each = {}] = schemasIn(given);
      const name = path ? `${path}.${key}` : key;
      const entry = {
        name,
        type: formatType(each),
        required: required.includes(key),
        default: (each.default ?? null) as Json,
        description: each.description ?? '',
      };
      return [entry, ...listEntries(each, name)];
    }),
    ...schemasIn(items).flatMap((each) => listEntries(each, `${path}[]`)),
    ...schemasIn(additionalProperties).flatMap((each) => listEntries(each, `${path}.*`)),
  ]);
}

export function optionList(schema: z.ZodType): OptionEntry[] {
  const json = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    // The library leaves out the default of an option that is converted after it is read.
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === 'default') jsonSchema.default = def.defaultValue;
    },
  });
  const entries = listEntries(json, '');
  return entries.filter(({ name }, index) => entries.findIndex((each) => each.name === name) === index);
}
