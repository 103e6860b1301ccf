// A mapping is all that decides how a document becomes a writer's rows. The state keeps it to notice a changed job.
import { nodeOf } from '../../job/graph/declared.js';
import type { Job } from '../../job/job.js';
import { mapTexts } from '../../job/json-tree.js';
import { HIDDEN } from '../../job/secrets/redact.js';
import { fill } from '../../job/variables.js';
import { shortHash } from '../../plugin/helpers/digest.js';
import type { InspectedSource, Target } from './inspection.js';

/**
 * The part of a mapping that comes before the writer. Secrets are `removed`, because redacting misses a very short or
 * escaped one. Earlier releases only `redacted` them. With `unfilled`, the values of variables do not count either.
 */
export function hashSteps(
  job: Job,
  { pipeline: { reader, flow, deletes }, stream, transforms, shapes }: InspectedSource,
  { node }: Pick<Target, 'node'>,
  secrets: 'removed' | 'redacted' | 'unfilled',
): string {
  /** By node, a digest of it and of all that feeds it. */
  const digests = new Map([[reader.name, '']]);
  const hashInputs = (inputs: readonly string[]): string[] =>
    inputs.map((input) => input.replace(nodeOf(input), digests.get(nodeOf(input))!)).sort();
  for (const { name, inputs, spec } of flow) {
    const step = transforms.get(name);
    if (!step) continue;
    const effective = Object.entries(spec.settings).filter(([key]) => !step.inertOptions?.includes(key));
    const secret = secrets !== 'redacted' ? step.hides?.(shapes.get(name)!).secret : undefined;
    const written = Object.fromEntries(effective);
    const settings = mapTexts(secrets === 'unfilled' ? written : fill(written, job.variables, []), (text) =>
      text === secret ? HIDDEN : text,
    );
    // Plugin state is stored under its step's name, so renaming a stateful step is a change.
    const own = [settings, step.version, step.stateful && name];
    const text = job.redact(JSON.stringify([hashInputs(inputs), own]));
    digests.set(name, shortHash(text));
  }
  return [
    stream.projection ?? '',
    deletes?.field === undefined ? '' : JSON.stringify([deletes.field, deletes.equals]),
    hashInputs(node.inputs).join('+'),
  ].join('');
}

/** The names and the order of the nodes do not change the result. */
export function hashMapping(job: Job, source: InspectedSource, target: Target): string {
  return target.destination.mapping + hashSteps(job, source, target, 'removed');
}

/** Like `hashMapping`, but it stays the same if only the value of a variable changes. */
export function hashMappingAsWritten(job: Job, source: InspectedSource, target: Target): string {
  return target.destination.mapping + hashSteps(job, source, target, 'unfilled');
}

/** What `hashMapping` would be without the columns that are newer than `columnMark`. Undefined if the writer cannot tell. */
export function hashMappingAt(
  job: Job,
  source: InspectedSource,
  target: Target,
  columnMark: string,
): string | undefined {
  const mapping = target.destination.lateColumns?.mappingAt(columnMark);
  return mapping && mapping + hashSteps(job, source, target, 'removed');
}

/** Whether a mapping that was saved without a record of what it hides had the job's present reader and steps. */
export function hasSameSteps(job: Job, source: InspectedSource, target: Target, mapping: string): boolean {
  return mapping.endsWith(hashSteps(job, source, target, 'redacted'));
}
