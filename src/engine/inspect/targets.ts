// Asks each of a stream's writers where it would go.
import { type FlowNode, writersOf } from '../../job/job.js';
import { Batch } from '../../plugin/batch.js';
import type { Endpoint } from '../../plugin/reader.js';
import { typeAt } from '../../plugin/shape.js';
import type { StateReader } from '../../plugin/state/store.js';
import type { Destination } from '../../plugin/writer.js';
import { isSameEndpoint } from '../../state/rules/endpoints.js';
import type { DestinationRecord } from '../../state/schema.js';
import { type LoadedState, parseRevision } from '../../state/store/revisions.js';
import type { Context } from '../runtime/context.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { InspectedSource, InspectOptions, Preparation, Target } from './inspection.js';
import { carrySample } from './preview.js';

const NO_PREPARATION: Preparation = { removes: 'nothing', deferredRules: [] };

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
  store: StateReader,
  { key, state }: LoadedState,
): Promise<DestinationRecord[]> {
  if (state.identity) return state.destinations;
  return (await store.revisions(key)).map(parseRevision).find((each) => each?.identity)?.destinations ?? [];
}

/** The source's sample as one writer would get it. */
async function sampleFor(context: Context, source: InspectedSource, writer: string): Promise<Batch> {
  const { reader, stream, pipeline, transforms } = source;
  const sample = (await reader.sample?.(stream.name, pipeline.incremental?.cursor)) ?? Batch.from([]);
  if (transforms.size === 0) return sample;
  const batches = await carrySample(context, source, writer, sample);
  return Batch.from(batches.flatMap((batch) => Array.from(batch.offsets, (_, row) => batch.document(row))));
}

export async function inspectTargets(
  context: Context,
  source: InspectedSource,

  { thorough = false, loadStep }: InspectOptions,
): Promise<Target[]> {
  const { plugins, options } = context;
  const { label, pipeline, stream, shapes } = source;
  const { incremental, manyStreams } = pipeline;
  const known = await lastDestinations(context.store, source.saved);
  const knownAs = (endpoint: Endpoint): DestinationRecord | undefined =>
    known.find((each) => isSameEndpoint(each.endpoint, endpoint));
  const knows = (endpoint: Endpoint, rowLabel?: string): boolean => {
    if (options.adoptState) return true;
    const saved = knownAs(endpoint);
    if (!saved) return false;
    return rowLabel === undefined || saved.rowLabel === undefined || rowLabel === saved.rowLabel;
  };

  const inspectTarget = async (node: FlowNode): Promise<Target> => {
    const writer = await plugins.writer(node.spec);
    const shape = shapes.get(node.name)!;
    const cursor = incremental?.cursor;
    const isKept =
      cursor !== undefined && typeAt(shape, cursor) === typeAt(stream, cursor) && !shape.known?.[cursor];

    const placement = {
      reader: pipeline.reader.name,
      label,
      manyStreams,
      manyReaders: node.manyReaders,
      isIncremental: incremental !== undefined,
      cursor: isKept ? cursor : undefined,
    };
    const found = await retryReadOnly(source.retryPolicy, () => {
      let sample: Promise<Batch> | undefined;
      return writer.inspect({
        stream: { ...stream, ...shape },
        ...placement,
        seesOnlyInserts:
          cursor !== undefined && (stream.key.includes(cursor) || source.survey.cursor?.type === 'objectId'),
        carriesDeletes: pipeline.deletes !== undefined || incremental?.changeStream === true,
        takesOver: incremental?.initial === 'destination',
        otherReaders: context.job.pipelines
          .map(({ reader }) => reader.name)
          .filter((name) => name !== pipeline.reader.name),
        thorough,
        accept: pipeline.accept,
        dryRun: false,
        preSql: loadStep?.statementsFor(node.name),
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
    return {
      node,
      shape,
      placement,
      destination,
      preparation: loadStep?.preparationFor(destination) ?? NO_PREPARATION,
    };
  };
  return Promise.all(writersOf(pipeline.flow).map(inspectTarget));
}
