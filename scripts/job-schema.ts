// The JSON Schema that editors check job files with, made from the schemas that the loader uses.
import { join } from 'node:path';
import { z } from 'zod';
import { PLUGINS, type NodeKind } from '../src/job/plugins/registry.js';
import { graphNode, hookSchema, jobSchema, readerSettings } from '../src/job/schema.js';
import { ROOT } from './paths.js';

type Schema = z.core.JSONSchema.JSONSchema;

export const JOB_SCHEMA_FILE = join(ROOT, 'job.schema.json');

const reference = (name: string): Schema => ({ $ref: `#/definitions/${name}` });

/** What may stand in for any value: text with a variable, or the null that removes an inherited key. */
const PLACEHOLDER: Schema = { anyOf: [{ type: 'string', pattern: '\\$\\{' }, { type: 'null' }] };

/** An editor sees one file before it is filled and merged, so no key is required and any value may be open. */
function lenient(given: Schema | boolean): Schema {
  if (typeof given === 'boolean') return {};
  // All that refers to a definition is free-form JSON.
  if (given.$ref) return {};
  const schema = { ...given };
  for (const key of ['$schema', 'definitions', 'required']) delete schema[key];
  const { properties, additionalProperties, items, anyOf } = schema;
  if (properties)
    schema.properties = Object.fromEntries(
      Object.entries(properties).map(([key, each]) => [key, open(each)]),
    );
  if (additionalProperties) schema.additionalProperties = open(additionalProperties);
  if (items && !Array.isArray(items)) schema.items = open(items);
  if (anyOf) schema.anyOf = anyOf.map(lenient);
  return schema;
}

function open(given: Schema | boolean): Schema {
  const { description, default: fallback, ...schema } = lenient(given);
  return { description, default: fallback, anyOf: [...(schema.anyOf ?? [schema]), reference('placeholder')] };
}

function convert(schema: z.ZodType): Schema {
  return lenient(z.toJSONSchema(schema, { io: 'input', target: 'draft-7', unrepresentable: 'any' }));
}

const referring = (keys: string[]): Schema => ({
  properties: Object.fromEntries(keys.map((key) => [key, reference(key)])),
});

const builtIn = [...new Set(Object.values(PLUGINS).flatMap((plugins) => Object.keys(plugins)))];

async function nodeSchema(kind: NodeKind, common: Schema = {}): Promise<Schema> {
  const choices = Object.entries(PLUGINS[kind]).map(async ([name, load]) => {
    const options = convert((await load()).options);
    return {
      ...options,
      properties: { ...common.properties, use: open({ const: name }), ...options.properties },
    };
  });
  // The options of a file or a package are not known here.
  const outside: Schema = {
    type: 'object',
    properties: { use: { type: 'string', pattern: `^(?!(${builtIn.join('|')})$)` } },
    required: ['use'],
  };
  return { anyOf: [...(await Promise.all(choices)), outside, reference('placeholder')] };
}

export async function jobSchemaText() {
  const job = convert(jobSchema);
  const properties = job.properties as Record<string, Schema>;
  for (const kind of ['reader', 'writer', ...Object.keys(readerSettings.shape)])
    properties[kind] = { description: properties[kind]!.description, ...reference(kind) };

  const { transform, nodes } = properties;
  properties.transform = {
    description: transform!.description,
    type: ['array', 'null'],
    items: reference('transform'),
  };
  properties.nodes = {
    description: nodes!.description,
    type: ['object', 'null'],
    additionalProperties: reference('node'),
  };
  const events = Object.values(properties.hooks!.anyOf![0]!.properties!) as Schema[];
  for (const event of events) event.anyOf = [reference('hook'), { type: 'array', items: reference('hook') }];

  const streamKeys = jobSchema.shape.streams.unwrap().valueType.keyType.options;
  const stream: Schema = {
    type: 'object',
    properties: Object.fromEntries(streamKeys.map((key) => [key, properties[key]!])),
    additionalProperties: false,
  };
  properties.streams = {
    description: properties.streams!.description,
    type: 'object',
    additionalProperties: stream,
  };

  const definitions = {
    placeholder: PLACEHOLDER,
    ...convert(readerSettings).properties,
    inputs: convert(graphNode).properties!.inputs,
    reader: await nodeSchema('reader', referring(Object.keys(readerSettings.shape))),
    writer: await nodeSchema('writer', referring(['inputs'])),
    transform: await nodeSchema('transform', referring(['inputs'])),
    node: { anyOf: ['reader', 'transform', 'writer'].map(reference) },
    hook: await nodeSchema('hook', convert(hookSchema)),
  };
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Tidemark job',
    ...job,
    definitions,
  };
  return `${JSON.stringify(schema, null, 2)}\n`;
}
