// Everything that a command finds out about a stream before it changes anything.
import { type Pipeline, writersOf } from '../../job/job.js';
import { traceShapes } from '../../job/graph/shapes.js';
import { type Finding, SyncError } from '../../plugin/errors.js';
import type { Reader, Selection, StreamInfo } from '../../plugin/reader.js';
import type { Shape } from '../../plugin/shape.js';
import type { Transform } from '../../plugin/transform.js';
import { reconcile, type Reconciled, startingOver } from '../../state/rules/identity.js';
import { type Loaded, loadStream } from '../../state/store/revisions.js';
import { type Standing, withoutRound } from '../../state/rules/load-cycle.js';
import { type Identity, type StreamState, withoutTickets } from '../../state/schema.js';
import { accepts, applyAccept, type Judged } from './checks/accept.js';
import { type Branch, inspectBranches } from './targets.js';
import { type Context, look, retryPolicy } from '../runtime/context.js';
import { replayHazardOf } from './checks/duplicates.js';
import { mappingOf } from './mapping-hash.js';
import { selectionFor } from './projection.js';
import type { Group } from '../scripts/groups.js';
import { withWaysOn } from './change-log.js';
import { judgeOldRows, type OldRows } from './old-rows/judge.js';
import { sentence } from '../runtime/result.js';
import { checkStream } from './checks/check-stream.js';
import { checkSource } from './checks/source-checks.js';
import { type Surveyed, surveySource } from './survey.js';

export interface InspectedSource {
  label: string;
  pipeline: Pipeline;
  reader: Reader;
  stream: StreamInfo;
  saved: Loaded;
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
  branches: Branch[];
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

export function standingOf({ state, pipeline }: Inspection): Standing {
  return { state, isIncremental: pipeline.incremental !== undefined };
}

/** What must be read of each document, for all writers. */
export function selectionOf(inspection: Inspection): Selection {
  return selectionFor(
    inspection,
    new Map(inspection.branches.map(({ node, destination }) => [node.name, destination.fields])),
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
function isBetterBegunAgain({ pipeline, saved }: InspectedSource, branches: Branch[]): boolean {
  const { plans, stoppedCleanly } = saved.state;
  if (pipeline.incremental || plans.length === 0) return false;
  return branches.some((branch) => {
    const { resendHazard, scriptRunner } = branch.destination;
    if (resendHazard === null || !scriptRunner?.erasure) return false;
    return accepts('resend', pipeline) || (!stoppedCleanly && replayHazardOf(branch) !== null);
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
  branches: Branch[],
  oldRows: OldRows[],
  { group }: InspectOptions,
): Reconciled {
  const { saved, pipeline } = source;
  const beginsAgain = !options.byKeyOnly && isBetterBegunAgain(source, branches);
  const usable = group && !beginsAgain ? saved.state : withoutRound(saved.state);
  const state = oldRows.some(({ needsReload }) => needsReload) ? startingOver(usable) : usable;

  const carriesDeletes = pipeline.deletes !== undefined || pipeline.incremental?.changeStream === true;
  const tables = branches.map((branch, index) => ({
    ...branch.destination,
    ...oldRows[index]!.recorded,
    mapping: mappingOf(job, source, branch),
    expires: branch.destination.expires || (carriesDeletes && !branch.destination.keepsTombstones),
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
  const branches = await inspectBranches(context, source, writersOf(source.pipeline.flow), how);
  const destinations = branches.map(({ destination }) => destination);
  const isStateful = [...source.transforms.values(), ...destinations].some(({ stateful }) => stateful);

  const oldRows = await Promise.all(
    branches.map((branch) => judgeOldRows(context, source, branch, thorough)),
  );
  const reconciled = reconcileState(context, source, branches, oldRows, how);
  const { state } = reconciled;
  const inspected = { ...source, branches, isStateful, state };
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
  if (source.misfits.length > 0) throw SyncError.refused(source.misfits.map(sentence).join('\n'));
  return inspectDestinations(context, source, options);
}
