import type { Selection } from '../../../plugin/reader.js';
import type { Hiding } from '../../../plugin/safety/hiding.js';
import { type GuardedPaths, LOOKALIKE } from '../../task/spelling-guard.js';
import { withoutPositions } from '../field-names.js';
import type { InspectedSource } from '../inspection.js';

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

export function guardedPaths(source: InspectedSource, { fields }: Selection): GuardedPaths | undefined {
  const paths = [...hidingByNode(source)].flatMap(([node, hiding]) =>
    (hiding.paths ?? []).map((path) => ({
      node,
      title: nodeTitle(source, node),
      path: withoutPositions(path),
    })),
  );
  if (paths.length === 0 || source.pipeline.accept.includes(LOOKALIKE)) return undefined;
  return { paths, hidden: paths.map(({ path }) => path), taken: fields };
}
