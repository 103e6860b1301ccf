// Everything that a command finds out about a stream before it changes anything.
import { type Pipeline, writersOf } from '../../job/job.js';
import { traceShapes } from '../../job/graph/shapes.js';
import { type Finding, SyncError } from '../../plugin/errors.js';
import type { Reader, Selection, StreamInfo } from '../../plugin/reader.js';
import type { Shape } from '../../plugin/shape.js';
import type { Transform } from '../../plugin/transform.js';
import { reconcile, type Reconciled, startingOver } from '../../state/rules/identity.js';
import { type LoadedState, loadStream } from '../../state/store/revisions.js';
import { type CycleMember, withoutRound } from '../../state/rules/load-cycle.js';
import { type Identity, type StreamState, withoutTickets } from '../../state/schema.js';
import { accepts, applyAccept, type Judged } from './checks/accept.js';
import { type Target, inspectBranches } from './targets.js';
import { type Context, look, retryPolicy } from '../runtime/context.js';
import { replayHazardOf } from './checks/duplicates.js';
import { mappingOf } from './mapping-hash.js';
import { selectionFor } from './projection.js';
import type { Group } from '../scripts/groups.js';
import { withWaysOn } from './change-log.js';
import { judgeOldRows, type OldRows } from './old-rows/judge.js';
import { formatProblem } from '../runtime/result.js';
import { checkStream } from './checks/check-stream.js';
import { checkSource } from './checks/source-checks.js';
import { type Surveyed, surveySource } from './survey.js';

export interface InspectedSource {
  label: string;
  pipeline: Pipeline;
  reader: Reader;
  stream: StreamInfo;
  saved: LoadedState;
  surveyed: Surveyed;
  /** By node. */
  transforms: Map<string, Transform>;
  /** What each node of the flow gets. */
  shapes: Map<string, Shape>;
  /** Why some node cannot take what it gets. With any of these, no destination can be judged. */
  misfits: Finding[];
  /** The checks of the source that have passed, for the state to remember. */
  passed: string[];
  findings: Finding[];
}

export interface Inspection extends InspectedSource, Judged {
  /** One for each writer, in the order of the state's destinations. */
  targets: Target[];
  /** Whether any node has a private area. */
  isStateful: boolean;
  /** The saved state, brought into line with the job and its tables as they are now. */
  state: StreamState;
  keepsFingerprints: boolean;
}

export interface InspectOptions {
  thorough?: boolean;
  group?: Group;
  /** Set when no preSql is still to come, so that the table is judged as it is. */
  afterPreSql?: boolean;
}

export function standingOf({ state, pipeline }: Inspection): CycleMember {
  return { state, isIncremental: pipeline.incremental !== undefined };
}

/** What must be read of each document, for all writers. */
export function selectionOf(inspection: Inspection): Selection {
  return selectionFor(
    inspection,
    new Map(inspection.targets.map(({ node, destination }) => [node.name, destination.fields])),
  );
}

export async function inspectSource(
  context: Context,
  label: string,
  thorough = false,
): Promise<InspectedSource> {
  const { job, nodes, store } = context;
  const { stream: name, ...pipeline } = await job.pipeline(label);
  const reader = await nodes.reader(pipeline.reader.spec);
  const saved = await loadStream(store, { job: job.name, node: pipeline.reader.name, stream: name });
  const transforms = new Map<string, Transform>();
  for (const node of pipeline.flow)
    if (node.kind === 'transform') transforms.set(node.name, await nodes.transform(node.spec));

  return look(retryPolicy(context, pipeline.retry, label), async () => {
    const described = await reader.describe(name).catch((error: unknown) => {
      throw withWaysOn(error, saved.state);
    });
    const stream = { filter: null, findings: [], ...described };
    const surveyed = await surveySource(reader, name, pipeline.incremental, saved.state);
    const findings = [
      ...stream.findings,
      ...surveyed.findings,
      ...((thorough ? await reader.check?.(name) : undefined) ?? []),
    ];
    const {
      inputs: shapes,
      unmet,
      refusals,
    } = traceShapes(pipeline.reader.name, stream, pipeline.flow, transforms);
    const misfits = [
      ...unmet.map(({ node, message }) => ({
        message: `\`${node}\` ${message}${message.endsWith('?') ? '' : '.'}`,
        fix: undefined,
      })),
      ...refusals.map(({ node, error }) => ({ message: `\`${node}\`: ${error.message}`, fix: error.fix })),
    ].map(({ message, fix = 'Correct that node, or those before it.' }): Finding => ({
      level: 'fatal',
      rule: 'field-unmet',
      message,
      fix,
    }));
    const source = { pipeline, reader, stream, saved, surveyed, transforms, shapes };
    const examined = await checkSource(source, context.options, thorough);
    return {
      ...source,
      label,
      misfits,
      passed: examined.passed,
      findings: [...findings, ...examined.findings],
    };
  });
}

/** Whether to discard an unfinished full copy: resuming it would double rows, but preSql clears the table for a new one. */
function isBetterBegunAgain({ pipeline, saved }: InspectedSource, targets: Target[]): boolean {
  const { plans, stoppedCleanly } = saved.state;
  if (pipeline.incremental || plans.length === 0) return false;
  return targets.some((target) => {
    const { resendHazard, scriptRunner } = target.destination;
    if (resendHazard === null || !scriptRunner?.destructiveStatement) return false;
    return accepts('resend', pipeline) || (!stoppedCleanly && replayHazardOf(target) !== null);
  });
}

function identityOf({ pipeline, stream, surveyed }: InspectedSource): Identity {
  return {
    source: stream.source,
    filter: stream.filter,
    cursor: surveyed.spec ?? null,
    ...(pipeline.incremental?.changeStream && { changeStream: true as const }),
    initial: surveyed.cursor?.initial ?? null,
    buildStamp: stream.buildStamp,
  };
}

/** Brings the saved state into line with the job and its tables as they are now. */
function reconcileState(
  { job, options }: Context,
  source: InspectedSource,
  targets: Target[],
  oldRows: OldRows[],
  { group }: InspectOptions,
): Reconciled {
  const { saved, pipeline } = source;
  const beginsAgain = !options.byKeyOnly && isBetterBegunAgain(source, targets);
  const usable = group && !beginsAgain ? saved.state : withoutRound(saved.state);
  const state = oldRows.some(({ needsReload }) => needsReload) ? startingOver(usable) : usable;

  const carriesDeletes = pipeline.deletes !== undefined || pipeline.incremental?.changeStream === true;
  const tables = targets.map((target, index) => ({
    ...target.destination,
    ...oldRows[index]!.recorded,
    mapping: mappingOf(job, source, target),
    expires: target.destination.expires || (carriesDeletes && !target.destination.keepsTombstones),
  }));
  return reconcile(state, identityOf(source), tables, options.adoptState ?? false);
}

export async function inspectDestinations(
  context: Context,
  source: InspectedSource,
  how: InspectOptions,
): Promise<Inspection> {
  const { options } = context;
  const { thorough = false, afterPreSql = false } = how;
  const targets = await inspectBranches(context, source, writersOf(source.pipeline.flow), how);
  const destinations = targets.map(({ destination }) => destination);
  const isStateful = [...source.transforms.values(), ...destinations].some(({ stateful }) => stateful);

  const oldRows = await Promise.all(targets.map((target) => judgeOldRows(context, source, target, thorough)));
  const reconciled = reconcileState(context, source, targets, oldRows, how);
  const { state } = reconciled;
  const inspected = { ...source, targets, isStateful, state };
  const { findings, remembered } = await checkStream(context, {
    ...inspected,
    options,
    thorough,
    afterPreSql,
    oldRows,
    stateFindings: reconciled.findings,
  });

  // What workers have done since their coordinator died is not in a destination that is empty.
  const attaches = options.temporal && !options.dryRun && !destinations.some(({ empty }) => empty);
  return {
    ...inspected,
    ...applyAccept(findings, context, source.pipeline),
    state: { ...(attaches ? state : withoutTickets(state)), ...remembered },
    keepsFingerprints: reconciled.keepsFingerprints && !source.saved.damage,
  };
}

export async function inspect(context: Context, label: string, options: InspectOptions): Promise<Inspection> {
  const source = await inspectSource(context, label);
  if (source.misfits.length > 0) throw SyncError.refused(source.misfits.map(formatProblem).join('\n'));
  return inspectDestinations(context, source, options);
}
