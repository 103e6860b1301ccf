// Describes what decides which documents reach a writer. A row without a document may be one that another filter chose.
import { nodeOf, outputOf } from '../../../job/graph/declared.js';
import { upstream } from '../../../job/graph/topology.js';
import type { JobNode } from '../../../job/job.js';
import { isBuiltIn } from '../../../job/plugins/registry.js';
import { referencesIn } from '../../../job/variables.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import type { SourceFacts } from '../inspection.js';

/** Tables store these digests, so the way in which they are computed must not change. */
export type FilterDigests = {
  /** Of the source itself, since a job may read another database in each run. */
  source: string;
  /** Of the reader's filter and the conditions of the steps. Null if they let every document through. */
  filter: string | null;
  /** Of the options by which a step may or may not filter, as those of a script. */
  options?: string;
};

export interface Filter {
  digests: FilterDigests;
  /** The first variable that a filter holds, and the node of that filter. */
  variable: { name: string; node: string } | undefined;
  /** The first step whose condition uses the current time. */
  clock: string | undefined;
  /** Whether each run of one job file may choose other documents, by a variable or by the time. */
  mayMove: boolean;
}

type Source = Pick<SourceFacts, 'pipeline' | 'stream' | 'transforms'>;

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

/** A variable in a step that hides values is its secret, which never chooses documents. */
function setsVariable({ transforms }: Source, { name, spec }: JobNode): boolean {
  return transforms.has(name) && !transforms.get(name)!.hides && referencesIn(spec.settings).length > 0;
}

/** Whether a step runs a script or an external plugin, of which Tidemark cannot tell what it does. */
export function runsUserCode({ transforms }: Source, { name, spec }: JobNode): boolean {
  const step = transforms.get(name);
  return step !== undefined && (step.version !== undefined || !isBuiltIn(spec.settings.use as string));
}

/** Whether the steps before a writer may drop a document. */
export function mayDropDocuments(source: Source, writer: string): boolean {
  return upstream(source.pipeline.flow, [writer]).some(
    (node) => node.filter?.isCertain === true || runsUserCode(source, node),
  );
}

/** Whether the steps before a writer may give one document different results. */
export function mayVaryOutput(source: Source, writer: string): boolean {
  return upstream(source.pipeline.flow, [writer]).some(
    (node) =>
      runsUserCode(source, node) ||
      referencesIn(source.transforms.has(node.name) ? node.spec.settings : null).length > 0,
  );
}

function hashSource({ stream: { source, definition } }: Source): string {
  return jsonHash([source.name, source.instance ?? source.address, definition]);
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
  const filters = upstream(flow, [writer]).filter(({ filter }) => filter?.isCertain);
  const clock = filters.find(({ filter }) => JSON.stringify(filter!.options).includes('$$NOW'))?.name;
  // A filter may test a field that an earlier step has set from a variable.
  const testsVariable = upstream(
    flow,
    filters.map(({ name }) => name),
  ).some((node) => setsVariable(source, node));
  return {
    clock,
    digests: {
      source: hashSource(source),
      filter: hashConditions(source, writer),
      ...(options.length > 0 && { options: jsonHash(options.sort()) }),
    },
    variable,
    mayMove: clock !== undefined || testsVariable || nodes.some((node) => variablesOf(node).length > 0),
  };
}

/** Whether `now` lets through every document that `saved` did, as far as digests can tell. */
export function covers(now: FilterDigests, saved: FilterDigests): boolean {
  return (
    now.source === saved.source &&
    (now.filter === null || now.filter === saved.filter) &&
    (now.options === undefined || now.options === saved.options)
  );
}
