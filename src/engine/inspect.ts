// Everything that a command finds out about a stream before it changes anything.
import { type Pipeline, READER_NODE } from '../job/job.js';
import { Batch } from '../plugin/batch.js';
import { applyRules, type Finding } from '../plugin/errors.js';
import type { Reader, Selection, StreamInfo } from '../plugin/reader.js';
import type { Destination } from '../plugin/writer.js';
import { knowsDestination, reconcile } from '../state/identity.js';
import { type Loaded, loadStream, stateOf } from '../state/ledger.js';
import { type Standing, withoutRound } from '../state/round.js';
import type { Identity, StreamState } from '../state/stream-state.js';
import { CURSOR_RULES, RUN_RULES } from './checks.js';
import { type Context, look, retryPolicy } from './context.js';
import { type Group, statementsOf } from './groups.js';
import { withWaysOn } from './lost-history.js';
import { type Surveyed, surveySource } from './survey.js';

export interface InspectedSource {
  pipeline: Pipeline;
  reader: Reader;
  stream: StreamInfo;
  saved: Loaded;
  surveyed: Surveyed;
  findings: Finding[];
}

export interface Inspection extends InspectedSource {
  destination: Destination;
  /** The saved state, brought into line with the job and the table as they are now. */
  state: StreamState;
  keepsFingerprints: boolean;
}

export interface InspectOptions {
  thorough?: boolean;
  group?: Group;
  /** Set when no preSql is still to come, so that the table is judged as it is. */
  afterPreSql?: boolean;
}

export function standingOf({ state, pipeline }: Inspection): Standing {
  return { state, isIncremental: pipeline.incremental !== undefined };
}

/** What must be read of each document. */
export function selectionOf({
  pipeline: { incremental, deletes },
  destination,
  surveyed,
}: Inspection): Selection {
  return {
    fields: destination.fields,
    cursor: surveyed.spec?.field ?? incremental?.cursor,
    needs: deletes?.field === undefined ? undefined : [deletes.field],
  };
}

/** The top-level fields in which a change is one, or undefined for all. */
export function contentFields({ fields, cursor, needs = [] }: Selection): string[] | undefined {
  return fields && [...fields, ...[cursor ?? [], needs].flat().flatMap((path) => path.split('.', 1))];
}

export async function inspectSource(
  context: Context,
  name: string,
  thorough = false,
): Promise<InspectedSource> {
  const { job, nodes, store } = context;
  const pipeline = await job.pipeline(name);
  const reader = await nodes.reader(pipeline.reader);
  const saved = await loadStream(store, { job: job.name, node: READER_NODE, stream: name });

  return look(retryPolicy(context, pipeline.retry, name), async () => {
    const stream = await reader.describe(name).catch((error: unknown) => {
      throw withWaysOn(error, saved.state);
    });
    const surveyed = await surveySource(reader, name, pipeline.incremental, saved.state);
    const findings = [
      ...stream.findings,
      ...surveyed.findings,
      ...(surveyed.cursor ? applyRules(CURSOR_RULES, surveyed.cursor) : []),
      ...((thorough ? await reader.check?.(name) : undefined) ?? []),
    ];
    return { pipeline, reader, stream, saved, surveyed, findings };
  });
}

/** A reset forgets what the state was for, but the history still tells. */
async function lastIdentity({ store }: Context, { key, state }: Loaded): Promise<Identity | undefined> {
  if (state.identity) return state.identity;
  return (await store.revisions(key)).flatMap((revision) => stateOf(revision)?.identity ?? [])[0];
}

export async function inspectDestination(
  context: Context,
  source: InspectedSource,
  { thorough = false, group, afterPreSql = false }: InspectOptions,
): Promise<Inspection> {
  const { job, nodes, options } = context;
  const { pipeline, reader, stream, saved } = source;
  const { incremental, deletes } = pipeline;
  const writer = await nodes.writer(pipeline.writer);
  const known = await lastIdentity(context, saved);
  const destination = await look(retryPolicy(context, pipeline.retry, stream.name), () => {
    let sample: Promise<Batch> | undefined;
    return writer.inspect({
      stream,
      manyStreams: job.manyStreams,
      cursor: incremental?.cursor,
      thorough,
      dryRun: options.dryRun ?? false,
      preSql: group && statementsOf(group, 'preSql').map(({ statement }) => statement),
      knows: (endpoint) => options.adoptState === true || knowsDestination(known, endpoint),
      sample: () =>
        (sample ??= reader.sample?.(stream.name, incremental?.cursor) ?? Promise.resolve(Batch.from([]))),
    });
  });

  const softDeletes = deletes?.field === undefined ? '' : JSON.stringify([deletes.field, deletes.equals]);
  const identity = {
    source: stream.source,
    filter: stream.filter,
    cursor: source.surveyed.spec ?? null,
    ...(incremental?.changeStream && { changeStream: true as const }),
    destination: destination.endpoint,
    mapping: destination.mapping + (stream.projection ?? '') + softDeletes,
    initial: source.surveyed.cursor?.initial ?? null,
  };
  const mayEmptyIt =
    (deletes !== undefined || incremental?.changeStream === true) && !destination.keepsTombstones;
  const reconciled = reconcile(
    group ? saved.state : withoutRound(saved.state),
    identity,
    { ...destination, expires: destination.expires || mayEmptyIt },
    options.adoptState ?? false,
  );
  const inspection = { ...source, ...reconciled, destination };
  const coming = afterPreSql || reconciled.state.round ? undefined : destination.scriptRunner;
  const findings = [
    ...source.findings,
    ...destination.findings.filter(({ rule }) => !coming?.mayCure.includes(rule)),
    ...reconciled.findings,
    ...applyRules(RUN_RULES, { ...inspection, options, willBeEmptied: coming?.erasure?.total ?? false }),
  ];
  return { ...inspection, findings, keepsFingerprints: reconciled.keepsFingerprints && !saved.damage };
}

export async function inspect(context: Context, name: string, options: InspectOptions): Promise<Inspection> {
  return inspectDestination(context, await inspectSource(context, name), options);
}
