// Asks each of a stream's writers about its destination.
import { type FlowNode, writersOf } from '../../job/job.js';
import type { Batch } from '../../plugin/batch.js';
import type { Endpoint } from '../../plugin/reader.js';
import { typeAt } from '../../plugin/shape.js';
import type { StateReader } from '../../plugin/state/store.js';
import type { Destination } from '../../plugin/writer.js';
import { isSameEndpoint } from '../../state/rules/endpoints.js';
import type { DestinationRecord } from '../../state/schema.js';
import { type LoadedState, parseRevision } from '../../state/store/revisions.js';
import type { Context } from '../runtime/context.js';
import { retryReadOnly } from '../runtime/retry.js';
import { firstDeletesNote } from './audit/hard-deletes.js';
import { historyFacts } from './old-rows/history-facts.js';
import {
  carriesDeletes,
  type InspectedSource,
  type LoadStepFacts,
  type Preparation,
  type Target,
} from './inspection.js';
import type { Sampler } from './sampler.js';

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

/** The destinations of the last run. A reset removes them from the state, so older revisions are searched too. */
async function loadLastDestinations(
  store: StateReader,
  { key, state }: LoadedState,
): Promise<DestinationRecord[]> {
  if (state.identity) return state.destinations;
  return (await store.revisions(key)).map(parseRevision).find((each) => each?.identity)?.destinations ?? [];
}

export async function inspectTargets(
  { job, options, plugins, store }: Pick<Context, 'job' | 'options' | 'plugins' | 'store'>,
  source: InspectedSource,
  { sampler, thorough, loadStep }: { sampler: Sampler; thorough: boolean; loadStep?: LoadStepFacts },
): Promise<Target[]> {
  const { label, pipeline, stream, shapes } = source;
  const { incremental, manyStreams } = pipeline;
  const known = await loadLastDestinations(store, source.saved);
  const recordFor = (endpoint: Endpoint): DestinationRecord | undefined =>
    known.find((each) => isSameEndpoint(each.endpoint, endpoint));
  const knows = (endpoint: Endpoint, rowLabel?: string): boolean => {
    if (options.adoptState) return true;
    const saved = recordFor(endpoint);
    return (
      saved !== undefined &&
      (rowLabel === undefined || saved.rowLabel === undefined || rowLabel === saved.rowLabel)
    );
  };

  const inspectTarget = async (node: FlowNode): Promise<Target> => {
    const writer = await plugins.writer(node.spec);
    const shape = shapes.get(node.name)!;
    const cursor = incremental?.cursor;
    const keepsCursor =
      cursor !== undefined && typeAt(shape, cursor) === typeAt(stream, cursor) && !shape.known?.[cursor];

    const placement = {
      reader: pipeline.reader.name,
      label,
      manyStreams,
      manyReaders: node.manyReaders,
      isIncremental: incremental !== undefined,
      cursor: keepsCursor ? cursor : undefined,
    };
    const found = await retryReadOnly(source.retryPolicy, () => {
      let sample: Promise<Batch> | undefined;
      return writer.inspect({
        stream: { ...stream, ...shape },
        ...placement,
        seesOnlyInserts:
          cursor !== undefined && (stream.key.includes(cursor) || source.survey.cursor?.type === 'objectId'),
        carriesDeletes: carriesDeletes(pipeline),
        deletesNote: firstDeletesNote(source, node.name),
        takesOver: incremental?.initial === 'destination',
        otherReaders: job.pipelines
          .map(({ reader }) => reader.name)
          .filter((name) => name !== pipeline.reader.name),
        thorough,
        accept: pipeline.accept,
        dryRun: false,
        history: historyFacts(job, source, node, recordFor),
        preSql: loadStep?.statementsFor(node.name),
        knows,
        lastRowLabel: (endpoint) => recordFor(endpoint)?.rowLabel,
        sample: () => (sample ??= sampler.batchAt(node.name)),
      });
    });
    const prepare: Destination['prepare'] = () => Promise.resolve({ layout: null, endpoint: found.endpoint });
    const destination = { ...DEFAULTS, prepare, ...found };
    const { formerMapping } = found;
    if (formerMapping && known.some(({ mapping }) => mapping.startsWith(formerMapping)))
      destination.mapping = formerMapping;
    const preparation = loadStep?.preparationFor(destination) ?? NO_PREPARATION;
    return { node, shape, placement, destination, preparation };
  };
  return Promise.all(writersOf(pipeline.flow).map(inspectTarget));
}
