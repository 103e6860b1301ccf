// Works out the shape (the key and the known fields) of the documents that reach each node of a pipeline.
import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../plugin/errors.js';
import { closestMatch, formatList } from '../../plugin/helpers/text.js';
import { type Field, type Need, type Shape, typeAt } from '../../plugin/shape.js';
import type { Transform } from '../../plugin/transform.js';
import type { FlowNode } from '../job.js';
import { nodeOf } from './declared.js';

export interface TracedShapes {
  /** The shape of each node's input. */
  inputs: Map<string, Shape>;
  /**
   * The fields that a node needs and is known not to get. Each message continues a sentence that starts with the node.
   */
  unmet: { node: string; message: string }[];
  /** The steps that refuse their input. */
  refusals: { node: string; error: SyncError }[];
}

/**
 * Drops all other properties. A reader's shape is part of its `StreamInfo`, which may hold secrets, as in a filled
 * filter.
 */
function onlyShape({ key, keyTypes, keyIsDerived, schema, known }: Shape): Shape {
  return { key, keyTypes, keyIsDerived, schema, known };
}

function mergeSchemas(a: Field[], b: Field[]): Field[] {
  return [...new Set([...a, ...b].map(({ name }) => name))].map((name) => {
    const [one, other] = [a, b].map((schema) => schema.find((field) => field.name === name));
    if (isDeepStrictEqual(one, other)) return one!;
    const [first, second] = [one ?? other, other ?? one].map((field) => ({ ...field!, required: false }));
    return isDeepStrictEqual(first, second) ? first! : { name, type: 'any' };
  });
}

/** Gives a shape that is true for the documents of both inputs. */
function mergeShapes(a: Shape, b: Shape): Shape {
  if (isDeepStrictEqual(a, b)) return a;
  const known = Object.entries(a.known ?? {}).filter(([path, type]) => b.known?.[path] === type);
  const schema = a.schema && b.schema && mergeSchemas(a.schema, b.schema);
  const fields = { schema, known: Object.fromEntries(known) };
  if (!isDeepStrictEqual(a.key, b.key)) return { key: [], keyIsDerived: true, ...fields };
  const keyTypes = isDeepStrictEqual(a.keyTypes, b.keyTypes) ? a.keyTypes : undefined;
  return { key: a.key, keyTypes, keyIsDerived: a.keyIsDerived === true || b.keyIsDerived, ...fields };
}

function unmetNeed({ field, types }: Need, shape: Shape, source: string): string | undefined {
  const type = typeAt(shape, field);
  if (type === 'absent') {
    const names = shape.schema?.map(({ name }) => name);
    const guess = names && closestMatch(field, names);
    const message = `needs the field ${field}, which \`${source}\` does not deliver`;
    if (guess) return `${message}; did you mean ${guess}?`;
    return names ? `${message}; its fields are ${formatList(names, 20)}` : message;
  }
  if (type === 'any' || !types || types.includes(type)) return undefined;
  return `cannot use ${field} as ${type}, which is how \`${source}\` delivers it; it takes ${types.join(', ')}`;
}

export function traceShapes(
  reader: string,
  source: Shape,
  flow: readonly Pick<FlowNode, 'name' | 'inputs' | 'needs'>[],
  transforms: ReadonlyMap<string, Transform>,
): TracedShapes {
  const traced: TracedShapes = { inputs: new Map(), unmet: [], refusals: [] };
  const outputs = new Map([[reader, onlyShape(source)]]);
  for (const { name: node, inputs, needs } of flow) {
    const input = inputs.map((each) => outputs.get(nodeOf(each))!).reduce(mergeShapes);
    traced.inputs.set(node, input);
    for (const need of needs) {
      const message = unmetNeed(need, input, inputs.join(', '));
      if (message) traced.unmet.push({ node, message });
    }
    const { key, keyTypes, keyIsDerived } = input;
    let output: Shape | undefined;
    try {
      output = transforms.get(node)?.describe?.(input);
    } catch (error) {
      traced.refusals.push({ node, error: SyncError.from(error) });
    }
    outputs.set(node, onlyShape(output ?? { key, keyTypes, keyIsDerived }));
  }
  return traced;
}
