import { createHash } from 'node:crypto';
import { nodeOf } from '../../job/declared.js';
import type { Job } from '../../job/job.js';
import { fill } from '../../job/variables.js';
import type { Branch } from '../branches.js';
import type { InspectedSource } from '../inspect.js';

/** Changes with all that decides how a document becomes rows, and not with the order or the names of the nodes. */
export function mappingOf(
  job: Job,
  { pipeline: { reader, flow, deletes }, stream, transforms }: InspectedSource,
  branches: readonly Branch[],
): string {
  /** By node, a digest of it and of all that feeds it. */
  const ways = new Map([[reader.name, '']]);
  const wayThrough = (inputs: readonly string[], own: unknown): string => {
    const before = inputs.map((input) => input.replace(nodeOf(input), ways.get(nodeOf(input))!)).sort();
    const text = job.redact(JSON.stringify([before, own]));
    return createHash('sha256').update(text).digest('hex').slice(0, 16);
  };
  for (const { name, inputs, spec } of flow) {
    const step = transforms.get(name);
    // A private area goes by its step's name.
    if (step)
      ways.set(
        name,
        wayThrough(inputs, [fill(spec.settings, job.variables, []), step.version, step.stateful && name]),
      );
  }
  const steps = branches.map(({ node, destination }) =>
    transforms.size === 0 ? '' : wayThrough(node.inputs, branches.length > 1 && destination.endpoint.name),
  );
  return [
    ...branches.map(({ destination }) => destination.mapping).sort(),
    stream.projection ?? '',
    deletes?.field === undefined ? '' : JSON.stringify([deletes.field, deletes.equals]),
    ...steps.sort(),
  ].join('');
}
