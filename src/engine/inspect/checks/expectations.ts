// Lists the fields that the parts of a job look for by name.
import type { FlowNode } from '../../../job/job.js';
import { renameAdvice } from '../../../plugin/helpers/field-names.js';
import type { SampleOptions } from '../../../plugin/reader.js';
import type { Shape } from '../../../plugin/shape.js';
import type { Destination, ExpectedField } from '../../../plugin/writer.js';
import { nodeTitle } from '../hiding.js';
import type { InspectedSource, StreamFacts } from '../inspection.js';

/** What one part of the job looks for. */
export interface Expectation {
  node: string;
  /** Names that part in a message. */
  title: string;
  /** The shape of the documents that it gets. */
  shape: Shape;
  fields: ExpectedField[];
  /** What to do if some documents have `field`, and others have `other` in its place. */
  fixIfMixed: (other: string, field: string) => string;
  /** Set for the reader's filter. State belongs to one filter, so correcting it takes a reset. */
  isFilter?: boolean;
  sample?: SampleOptions;
  destination?: Destination;
}

const respell = (field: string, other: string): string => `Write \`${other}\` for \`${field}\` there.`;

/** These parts work before any step, so no step can rename a field for them. */
function readerExpectations({ pipeline, stream }: InspectedSource): Expectation[] {
  const nameBoth = (other: string): string => `Name \`${other}\` there too.`;
  const part = (title: string, fields: readonly string[] = []): Expectation => ({
    node: pipeline.reader.name,
    title,
    shape: stream,
    fields: [...new Set(fields)].map((field) => ({ field, fixFor: (other) => respell(field, other) })),
    fixIfMixed: nameBoth,
    // A misspelt filter may match no document at all.
    sample: { unfiltered: true },
  });
  const filtered = stream.comparisons?.map(({ field }) => field);
  const renameInSource = (other: string, field: string): string =>
    `Rename ${other} to ${field} in the source.`;
  return [
    { ...part("the reader's filter", filtered), isFilter: true },
    part("the reader's projection", stream.hides?.keeps),
    { ...part('`deletes.field`', [pipeline.deletes?.field ?? []].flat()), fixIfMixed: renameInSource },
  ];
}

function nodeExpectation(source: StreamFacts, node: FlowNode): Expectation {
  const { destination } = source.targets.find((target) => target.node.name === node.name) ?? {};
  const shape = source.shapes.get(node.name)!;
  const common = { node: node.name, shape, fixIfMixed: renameAdvice, destination };
  if (destination?.expectedFields)
    return { ...common, title: `the table ${destination.endpoint.name}`, fields: destination.expectedFields };

  const step = source.transforms.get(node.name);
  // The paths that a step hides have a stricter check of their own.
  const hidden = step?.hides?.(shape).paths ?? [];
  // A step may give a field the very name that some documents have already.
  const { known = {} } = step?.describe?.(shape) ?? {};
  const fields = node.needs
    .filter(({ field }) => !hidden.includes(field))
    .map(({ field }) => ({
      field,
      fixFor: (other: string) => (known[other] === shape.known?.[other] ? respell(field, other) : undefined),
    }));
  return { ...common, title: nodeTitle(source, node.name), fields };
}

export function listExpectations(stream: StreamFacts): Expectation[] {
  const ofNodes = stream.pipeline.flow.map((node) => nodeExpectation(stream, node));
  return [...readerExpectations(stream), ...ofNodes].filter(({ fields }) => fields.length > 0);
}
