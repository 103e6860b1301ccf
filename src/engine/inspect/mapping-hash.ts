import { createHash } from 'node:crypto';
import { nodeOf } from '../../job/graph/declared.js';
import type { Job } from '../../job/job.js';
import { mapTexts } from '../../job/json-tree.js';
import { HIDDEN } from '../../job/secrets/redact.js';
import { fill } from '../../job/variables.js';
import type { InspectedSource, Target } from './inspection.js';

/** The part of a mapping that comes before the writer. Redacting alone misses a very short or escaped secret. */
function flowOf(
  job: Job,
  { pipeline: { reader, flow, deletes }, stream, transforms, shapes }: InspectedSource,
  { node }: Target,
  secrets: 'removed' | 'redacted',
): string {
  /** By node, a digest of it and of all that feeds it. */
  const ways = new Map([[reader.name, '']]);
  const waysTo = (inputs: readonly string[]): string[] =>
    inputs.map((input) => input.replace(nodeOf(input), ways.get(nodeOf(input))!)).sort();
  for (const { name, inputs, spec } of flow) {
    const step = transforms.get(name);
    if (!step) continue;
    const effective = Object.entries(spec.settings).filter(([key]) => !step.inertOptions?.includes(key));
    const secret = secrets === 'removed' ? step.hides?.(shapes.get(name)!).secret : undefined;
    const settings = mapTexts(fill(Object.fromEntries(effective), job.variables, []), (text) =>
      text === secret ? HIDDEN : text,
    );
    // A private area goes by its step's name.
    const own = [settings, step.version, step.stateful && name];
    const text = job.redact(JSON.stringify([waysTo(inputs), own]));
    ways.set(name, createHash('sha256').update(text).digest('hex').slice(0, 16));
  }
  return [
    stream.projection ?? '',
    deletes?.field === undefined ? '' : JSON.stringify([deletes.field, deletes.equals]),
    waysTo(node.inputs).join('+'),
  ].join('');
}

/** Changes with all that decides how a document becomes one writer's rows, and not with the nodes' names or order. */
export function hashMapping(job: Job, source: InspectedSource, target: Target): string {
  return target.destination.mapping + flowOf(job, source, target, 'removed');
}

/** Whether a mapping that was saved without a record of what it hides had the job's present reader and steps. */
export function hasSameFlow(job: Job, source: InspectedSource, target: Target, mapping: string): boolean {
  return mapping.endsWith(flowOf(job, source, target, 'redacted'));
}
