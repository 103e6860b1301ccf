import type { Hiding } from '../../../plugin/safety/hiding.js';
import type { InspectedSource } from '../inspect.js';

/** What each node of a stream says that it hides, by the node's name. The reader comes first. */
export function hidingByNode({ pipeline, stream, transforms, shapes }: InspectedSource): Map<string, Hiding> {
  const found = new Map<string, Hiding>();
  if (stream.hides) found.set(pipeline.reader.name, stream.hides);
  for (const [name, transform] of transforms) {
    const hiding = transform.hides?.(shapes.get(name)!);
    if (hiding) found.set(name, hiding);
  }
  return found;
}

/** Names a node in the middle of a sentence. */
export function nodeTitle({ pipeline }: InspectedSource, name: string): string {
  const step = pipeline.flow.find((node) => node.name === name);
  if (!step) return `the reader${name === 'reader' ? '' : ` \`${name}\``}`;
  const use = step.spec.settings.use as string;
  return `the ${step.kind === 'writer' ? 'writer' : 'step'} \`${name}\`${name.startsWith(use) ? '' : ` (${use})`}`;
}

export function nodeTitles(source: InspectedSource, names: string[]): string {
  return names.map((name) => nodeTitle(source, name)).join(' and ');
}

export const isWithin = (path: string, outer: string): boolean => `${path}.`.startsWith(`${outer}.`);

/** Which fields reach a writer as they are. */
export interface Exposure {
  /** The paths that any node hides, without positions in arrays. */
  hidden: string[];
  /** The top-level fields that some writer takes, or absent for all. */
  taken?: string[];
}

export function isInClear(name: string, { hidden, taken }: Exposure): boolean {
  return (
    (taken?.some((field) => isWithin(name, field)) ?? true) && !hidden.some((path) => isWithin(name, path))
  );
}
