// What the nodes of a stream hide, and whether messages may therefore show its keys and cursor values.
import { traceShapes } from '../../job/graph/shapes.js';
import { isWithin } from '../../plugin/helpers/field-names.js';
import type { Selection } from '../../plugin/reader.js';
import type { Hiding } from '../../plugin/safety/hiding.js';
import type { Shape } from '../../plugin/shape.js';
import type { Disclosure } from '../../state/store/disclosure.js';
import { type GuardedPaths, LOOKALIKE } from '../task/spelling-guard.js';
import { runsUserCode } from './audit/filter.js';
import { accepts } from './checks/accept.js';
import { withoutPositions } from './field-names.js';
import type { InspectedSource } from './inspection.js';

/** A step that changes the key or drops it may do so to hide it. One such step before any writer is enough. */
export function hidesKey(shapes: Iterable<Shape>): boolean {
  return [...shapes].some(({ keyIsDerived }) => keyIsDerived);
}

/** What each step hides, with the name that the cursor has where it reaches that step. */
function hidingAlongCursor(source: InspectedSource, cursor: string): { hiding: Hiding; name: string }[] {
  const { pipeline, transforms, shapes } = source;
  // A step says what it does to the key. So the cursor is followed through each rename as if it were the key.
  const { inputs } = traceShapes(pipeline.reader.name, { key: [cursor] }, pipeline.flow, transforms);
  return [...transforms].map(([node, step]) => ({
    hiding: step.hides?.(shapes.get(node)!) ?? {},
    name: inputs.get(node)!.key[0] ?? cursor,
  }));
}

export function hidesCursor(source: InspectedSource): boolean {
  const { survey, stream, shapes } = source;
  const cursor = survey.spec?.field;
  if (cursor === undefined) return false;
  if (hidesKey(shapes.values()) && stream.key.some((field) => isWithin(cursor, field))) return true;
  return hidingAlongCursor(source, cursor).some(({ hiding: { paths = [] }, name }) =>
    paths.some((path) => isWithin(name, path) || isWithin(cursor, path)),
  );
}

/** Whether a step lets only some fields through, and the cursor is not among them. The key always passes such a step. */
function leavesCursorOut(source: InspectedSource): boolean {
  const cursor = source.survey.spec?.field;
  if (cursor === undefined || source.stream.key.some((field) => isWithin(cursor, field))) return false;
  return hidingAlongCursor(source, cursor).some(
    ({ hiding: { keeps }, name }) => keeps?.every((path) => !isWithin(name, path)) === true,
  );
}

/** A script may hide anything, and does not say so. */
function mayHideValues(source: InspectedSource): boolean {
  const { pipeline, transforms, shapes } = source;
  return pipeline.flow.some((node) => {
    const { paths = [], keeps } = transforms.get(node.name)?.hides?.(shapes.get(node.name)!) ?? {};
    return paths.length > 0 || keeps !== undefined || runsUserCode(source, node);
  });
}

export function buildDisclosure(source: InspectedSource): Disclosure {
  const { reader, stream } = source;
  const keyFields = hidesKey(source.shapes.values()) ? [] : stream.key;
  const showsCursor = !hidesCursor(source);
  const deliversCursor = showsCursor && !leavesCursorOut(source);
  return {
    keyFields,
    unreadableHasKey: reader.lookup !== undefined,
    showsCursor,
    deliversCursor,
    showsPositions: keyFields.length > 0 && deliversCursor && !stream.positionsHoldValues,
    showsAllValues: keyFields.length > 0 && !mayHideValues(source),
  };
}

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

/** What a task needs to find other spellings of the hidden paths, if it must look for them. */
export function guardedPaths(source: InspectedSource, { fields }: Selection): GuardedPaths | undefined {
  const paths = [...hidingByNode(source)].flatMap(([node, hiding]) =>
    (hiding.paths ?? []).map((path) => ({
      node,
      title: nodeTitle(source, node),
      path: withoutPositions(path),
    })),
  );
  if (paths.length === 0 || accepts(LOOKALIKE, source.pipeline)) return undefined;
  return { paths, hidden: paths.map(({ path }) => path), taken: fields };
}
