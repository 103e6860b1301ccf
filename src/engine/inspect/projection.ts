// Which of a stream's steps a task needs, and what they need of the reader.
import { nodeOf } from '../../job/graph/declared.js';
import { upstream } from '../../job/graph/topology.js';
import type { Selection } from '../../plugin/reader.js';
import type { Target } from './targets.js';
import type { InspectedSource, Inspection } from './inspect.js';
import type { StepNode } from '../task/protocol.js';

/** The steps that lead to these writers. A stateful one gets `area`. */
export function stepNodes(
  { pipeline, transforms, shapes }: InspectedSource,
  writers: readonly string[],
  area: StepNode['area'],
): StepNode[] {
  return upstream(pipeline.flow, writers).flatMap(({ name, spec, inputs }) => {
    const transform = transforms.get(name);
    return transform
      ? {
          name,
          spec,
          inputs,
          shape: shapes.get(name)!,
          area: transform.stateful ? area : undefined,
        }
      : [];
  });
}

/** A writer is known by where it writes, so its private area is too. */
export function ownerOf({ endpoint }: Target['destination'], targets: readonly Target[]): string {
  const namesakes = targets.filter(({ destination }) => destination.endpoint.name === endpoint.name);
  return `writer:${endpoint.name}${namesakes.length > 1 ? ` on ${endpoint.address}` : ''}`;
}

/** Those who have a private area. Any other area has missed documents, and must not be there if its node returns. */
export function areaOwners({ transforms, targets }: Inspection): string[] {
  return [
    ...[...transforms].flatMap(([name, { stateful }]) => (stateful ? name : [])),
    ...targets.flatMap(({ destination }) => (destination.stateful ? ownerOf(destination, targets) : [])),
  ];
}

/** What must be read of each document, given the top-level fields that some writers take. Undefined is all. */
export function selectionFor(
  { pipeline, transforms, surveyed }: InspectedSource,
  taken: ReadonlyMap<string, string[] | undefined>,
): Selection {
  const { reader, flow, incremental, deletes } = pipeline;
  const wanted = new Map<string, string[] | undefined>();
  for (const { name, inputs } of upstream(flow, taken.keys()).reverse()) {
    const fields = taken.has(name) ? taken.get(name) : transforms.get(name)!.reads?.(wanted.get(name));
    for (const source of inputs.map(nodeOf)) {
      const before = wanted.has(source) ? wanted.get(source) : [];
      wanted.set(source, before && fields && [...new Set([...before, ...fields])]);
    }
  }
  return {
    fields: wanted.get(reader.name),
    cursor: surveyed.spec?.field ?? incremental?.cursor,
    needs: deletes?.field === undefined ? undefined : [deletes.field],
  };
}

/** The top-level fields in which a change is one, or undefined for all. */
export function contentFields({ fields, cursor, needs = [] }: Selection): string[] | undefined {
  return fields && [...fields, ...[cursor ?? [], needs].flat().flatMap((path) => path.split('.', 1))];
}
