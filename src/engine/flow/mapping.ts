import { createHash } from 'node:crypto';
import { nodeOf } from '../../job/declared.js';
import type { Job } from '../../job/job.js';
import { fill } from '../../job/variables.js';
import type { Branch } from '../branches.js';
import type { InspectedSource } from '../inspect.js';

/** Changes with all that decides how a document becomes one writer's rows, and not with the nodes' names or order. */
export function mappingOf(
  job: Job,
  { pipeline: { reader, flow, deletes }, stream, transforms }: InspectedSource,
  { node, destination }: Branch,
): string {
  /** By node, a digest of it and of all that feeds it. */
  const ways = new Map([[reader.name, '']]);
  const waysTo = (inputs: readonly string[]): string[] =>
    inputs.map((input) => input.replace(nodeOf(input), ways.get(nodeOf(input))!)).sort();
  for (const { name, inputs, spec } of flow) {
    const step = transforms.get(name);
    if (!step) continue;
    // A private area goes by its step's name.
    const own = [fill(spec.settings, job.variables, []), step.version, step.stateful && name];
    const text = job.redact(JSON.stringify([waysTo(inputs), own]));
    ways.set(name, createHash('sha256').update(text).digest('hex').slice(0, 16));
  }
  return [
    destination.mapping,
    stream.projection ?? '',
    deletes?.field === undefined ? '' : JSON.stringify([deletes.field, deletes.equals]),
    waysTo(node.inputs).join('+'),
  ].join('');
}
