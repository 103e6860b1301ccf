// Describes what decides which documents reach a writer. A row without a document may be one that another filter chose.
import { nodeOf, outputOf } from '../../../job/graph/declared.js';
import { upstream } from '../../../job/graph/topology.js';
import type { JobNode } from '../../../job/job.js';
import { referencesIn } from '../../../job/variables.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import type { SourceFacts } from '../inspection.js';

/** Tables store these digests, so the way in which they are computed must not change. */
export type FilterDigests = {
  /** Of the reader's filter and the conditions of the steps. Null if they let every document through. */
  filter: string | null;
  /** Of the options by which a step may or may not filter, as those of a script. */
  options?: string;
};

export interface Filter {
  digests: FilterDigests;
  /** The first variable that a filter holds, and the node of that filter. */
  variable: { name: string; node: string } | undefined;
  /** Whether a filter or a possible one holds a variable, so that each run of one job file may choose other documents. */
  mayMove: boolean;
}

type Source = Pick<SourceFacts, 'pipeline' | 'stream'>;

const variablesOf = ({ filter }: JobNode): string[] =>
  referencesIn(filter?.options ?? null).map(({ name }) => name);

/** The names and the order of the nodes do not change the result, and neither do steps that filter nothing. */
function hashConditions({ pipeline: { reader, flow }, stream }: Source, writer: string): string | null {
  const ofReader = stream.filter === null ? null : jsonHash([stream.filter, variablesOf(reader)]);
  const digests = new Map([[reader.name, ofReader]]);
  const hashInput = (input: string): string | null => {
    const digest = digests.get(nodeOf(input)) ?? null;
    return outputOf(input) === '' ? digest : jsonHash([digest, outputOf(input)]);
  };
  for (const { name, inputs, filter } of upstream(flow, [writer])) {
    const paths = [...new Set(inputs.map(hashInput))].sort();
    const joined = paths.includes(null) ? null : paths.join('+');
    digests.set(name, filter?.isCertain ? jsonHash([joined, filter.options]) : joined);
  }
  return digests.get(writer) ?? null;
}

export function describeFilter(source: Source, writer: string): Filter {
  const { reader, flow } = source.pipeline;
  const nodes = [reader, ...upstream(flow, [writer])];
  const [variable] = nodes
    .filter(({ filter }) => filter?.isCertain)
    .flatMap((node) => variablesOf(node).map((name) => ({ name, node: node.name })));
  const options = nodes.flatMap(({ filter }) =>
    filter?.isCertain === false ? jsonHash(filter.options) : [],
  );
  return {
    digests: {
      filter: hashConditions(source, writer),
      ...(options.length > 0 && { options: jsonHash(options.sort()) }),
    },
    variable,
    mayMove: nodes.some((node) => variablesOf(node).length > 0),
  };
}

/** Whether `now` lets through every document that `saved` did, as far as digests can tell. */
export function covers(now: FilterDigests, saved: FilterDigests): boolean {
  return (
    (now.filter === null || now.filter === saved.filter) &&
    (now.options === undefined || now.options === saved.options)
  );
}
