// Which of a stream's steps a task needs, and what they need of the reader.
import { nodeOf } from '../../job/graph/declared.js';
import { upstream } from '../../job/graph/topology.js';
import type { Selection } from '../../plugin/reader.js';
import type { StepNode } from '../task/protocol.js';
import type { InspectedSource, Target } from './inspection.js';

/** The steps that lead to these writers. A stateful one gets that kind of `pluginState`. */
export function stepNodes(
  { pipeline, transforms, shapes }: InspectedSource,
  writers: readonly string[],
  pluginState: StepNode['pluginState'],
): StepNode[] {
  return upstream(pipeline.flow, writers).flatMap(({ name, spec, inputs, filter }) => {
    const transform = transforms.get(name);
    return transform
      ? {
          name,
          spec,
          inputs,
          shape: shapes.get(name)!,
          isFilter: filter?.isCertain,
          pluginState: transform.stateful ? pluginState : undefined,
        }
      : [];
  });
}

/** What must be read of each document, for all writers. */
export function selectionForAll(stream: InspectedSource & { targets: Target[] }): Selection {
  const fields = new Map(stream.targets.map(({ node, destination }) => [node.name, destination.fields]));
  return selectionFor(stream, fields);
}

/** What must be read of each document, for some writers. `taken` has the top-level fields of each, or undefined for all. */
export function selectionFor(
  { pipeline, transforms, survey }: InspectedSource,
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
    cursor: survey.spec?.field ?? incremental?.cursor,
    needs: deletes?.field === undefined ? undefined : [deletes.field],
  };
}

/** The top-level fields that decide whether a document has changed, or undefined for all. */
export function contentFields({ fields, cursor, needs = [] }: Selection): string[] | undefined {
  return fields && [...fields, ...[cursor ?? [], needs].flat().flatMap((path) => path.split('.', 1))];
}
