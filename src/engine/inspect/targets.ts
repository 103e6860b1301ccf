// Asks each of a stream's writers where it would go.
import type { FlowNode } from '../../job/job.js';
import { Batch } from '../../plugin/batch.js';
import type { Endpoint } from '../../plugin/reader.js';
import { type Shape, typeAt } from '../../plugin/shape.js';
import type { Destination } from '../../plugin/writer.js';
import { isSameEndpoint } from '../../state/rules/endpoints.js';
import { type LoadedState, stateOf } from '../../state/store/revisions.js';
import type { KnownDestination } from '../../state/schema.js';
import { type Context, look, retryPolicy } from '../runtime/context.js';
import { carrySample } from './preview.js';
import { statementsOf } from '../scripts/groups.js';
import type { InspectedSource, InspectOptions } from './inspect.js';
import type { Placement } from '../task/protocol.js';

/** A stream at one of its writers. */
export interface Target {
  node: FlowNode;
  /** What the writer gets. */
  shape: Shape;
  placement: Placement;
  destination: Destination;
}

const DEFAULTS: Omit<Destination, 'endpoint' | 'prepare'> = {
  exists: true,
  empty: false,
  expires: false,
  resendHazard: null,
  deleteHazard: 'its writer has not said that it can delete rows',
  keepsTombstones: false,
  isOwn: false,
  mapping: '',
  statements: [],
  findings: [],
};

/** A reset forgets what the state was for, but the history still tells. */
async function lastDestinations(
  { store }: Context,
  { key, state }: LoadedState,
): Promise<KnownDestination[]> {
  if (state.identity) return state.destinations;
  return (await store.revisions(key)).map(stateOf).find((each) => each?.identity)?.destinations ?? [];
}

/** The source's sample as one writer would get it. */
async function sampleFor(context: Context, source: InspectedSource, writer: string): Promise<Batch> {
  const { reader, stream, pipeline, transforms } = source;
  const sample = (await reader.sample?.(stream.name, pipeline.incremental?.cursor)) ?? Batch.from([]);
  if (transforms.size === 0) return sample;
  const batches = await carrySample(context, source, writer, sample);
  return Batch.from(batches.flatMap((batch) => Array.from(batch.offsets, (_, row) => batch.document(row))));
}

export async function inspectBranches(
  context: Context,
  source: InspectedSource,
  writers: FlowNode[],
  { thorough = false, group }: InspectOptions,
): Promise<Target[]> {
  const { nodes, options } = context;
  const { label, pipeline, stream, shapes } = source;
  const { incremental, manyStreams } = pipeline;
  const known = await lastDestinations(context, source.saved);
  const knownAs = (endpoint: Endpoint): KnownDestination | undefined =>
    known.find((each) => isSameEndpoint(each.endpoint, endpoint));
  const knows = (endpoint: Endpoint, rowLabel?: string): boolean => {
    if (options.adoptState) return true;
    const saved = knownAs(endpoint);
    if (!saved) return false;
    return rowLabel === undefined || saved.rowLabel === undefined || rowLabel === saved.rowLabel;
  };

  const inspectBranch = async (node: FlowNode): Promise<Target> => {
    const writer = await nodes.writer(node.spec);
    const shape = shapes.get(node.name)!;
    const cursor = incremental?.cursor;
    const isKept =
      cursor !== undefined && typeAt(shape, cursor) === typeAt(stream, cursor) && !shape.known?.[cursor];
    const scope = group?.scripts.get(label)?.get(node.name)?.scope;
    const placement = {
      reader: pipeline.reader.name,
      label,
      manyStreams,
      manyReaders: node.manyReaders,
      isIncremental: incremental !== undefined,
      cursor: isKept ? cursor : undefined,
    };
    const found = await look(retryPolicy(context, pipeline.retry, label), () => {
      let sample: Promise<Batch> | undefined;
      return writer.inspect({
        stream: { ...stream, ...shape },
        ...placement,
        seesOnlyInserts:
          cursor !== undefined &&
          (stream.key.includes(cursor) || source.surveyed.cursor?.type === 'objectId'),
        carriesDeletes: pipeline.deletes !== undefined || incremental?.changeStream === true,
        takesOver: incremental?.initial === 'destination',
        otherReaders: context.job.pipelines
          .map(({ reader }) => reader.name)
          .filter((name) => name !== pipeline.reader.name),
        thorough,
        accept: pipeline.accept,
        dryRun: options.dryRun ?? false,
        preSql:
          group &&
          statementsOf(group, 'preSql').flatMap((each) => (each.scope === scope ? each.statement : [])),
        knows,
        lastRowLabel: (endpoint) => knownAs(endpoint)?.rowLabel,
        sample: () => (sample ??= sampleFor(context, source, node.name)),
      });
    });
    const prepare: Destination['prepare'] = () => Promise.resolve({ layout: null, endpoint: found.endpoint });
    const destination = { ...DEFAULTS, prepare, ...found };
    const { formerMapping } = found;
    if (formerMapping && known.some(({ mapping }) => mapping.startsWith(formerMapping)))
      destination.mapping = formerMapping;
    return { node, shape, placement, destination };
  };
  return Promise.all(writers.map(inspectBranch));
}

/** Why a writer's rows cannot be deleted by key, if they cannot. */
export function deleteHazardOf({ shape, destination }: Target): string | null {
  return (
    destination.deleteHazard ?? (shape.key.length === 0 ? 'the documents that reach it have no key' : null)
  );
}

/** Why a destination cannot be compared with the source, if it cannot. */
export function obstacleToComparing(
  { reader, stream }: InspectedSource,
  { node, shape, destination }: Target,
): string | undefined {
  if (!reader.lookup) return "The job's reader cannot look rows up to compare them.";
  if (!destination.readBack)
    return `The job's writer${node.name === 'writer' ? '' : ` ${node.name}`} cannot look rows up to compare them.`;
  if (stream.key.length === 0) return `${stream.source.name} has no key to compare its rows by.`;
  if (shape.keyIsDerived)
    return `A step changes the key, so the rows of ${destination.endpoint.name} cannot be traced to their documents.`;
  return undefined;
}
