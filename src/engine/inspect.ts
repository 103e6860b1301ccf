// Everything that a command finds out about a stream before it changes anything.
import { type Pipeline, writersOf } from '../job/job.js';
import { traceShapes } from '../job/shapes.js';
import { applyRules, type Finding, SyncError } from '../plugin/errors.js';
import type { Reader, Selection, StreamInfo } from '../plugin/reader.js';
import type { Shape } from '../plugin/shape.js';
import type { Transform } from '../plugin/transform.js';
import { reconcile, startingOver } from '../state/identity.js';
import { type Loaded, loadStream } from '../state/ledger.js';
import { type Standing, withoutRound } from '../state/round.js';
import { type Identity, type StreamState, withoutTickets } from '../state/stream-state.js';
import { accepts, applyAccept, type Judged } from './safety/accept.js';
import { type Branch, inspectBranches } from './branches.js';
import { BRANCH_RULES } from './branch-checks.js';
import { STREAM_RULES } from './checks.js';
import { type Context, look, retryPolicy } from './context.js';
import { DUPLICATE_RULES, replayHazardOf } from './safety/duplicates.js';
import { checkExpectedFields } from './safety/expected-fields.js';
import { mappingOf } from './flow/mapping.js';
import { selectionFor } from './flow/placing.js';
import type { Group } from './groups.js';
import { checkHiddenFields } from './hiding/hidden-fields.js';
import { unnamedKeyFindings } from './hiding/unnamed-key.js';
import { withWaysOn } from './lost-history.js';
import { judgeOldRows } from './old-rows/judge.js';
import { otherJobFindings } from './safety/other-jobs.js';
import { sentence } from './result.js';
import { checkSource } from './safety/source-checks.js';
import { type Surveyed, surveySource } from './survey.js';
import { takeOverFindings } from './take-over.js';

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

/** A resume would keep the rows since the checkpoint twice, where preSql removes them for a new copy. */
function isBetterBegunAgain({ pipeline, saved }: InspectedSource, branches: Branch[]): boolean {
  const { plans, stoppedCleanly } = saved.state;
  if (pipeline.incremental || plans.length === 0) return false;
  return branches.some((branch) => {
    const { resendHazard, scriptRunner } = branch.destination;
    if (resendHazard === null || !scriptRunner?.erasure) return false;
    return accepts('resend', pipeline) || (!stoppedCleanly && replayHazardOf(branch) !== null);
  });
}

export async function inspectDestinations(
  context: Context,
  source: InspectedSource,
  how: InspectOptions,
): Promise<Inspection> {
  const { options } = context;
  const { pipeline, stream, saved, surveyed, transforms } = source;
  const { incremental, deletes } = pipeline;
  const branches = await inspectBranches(context, source, writersOf(pipeline.flow), how);
  const destinations = branches.map(({ destination }) => destination);

  const identity: Identity = {
    source: stream.source,
    filter: stream.filter,
    cursor: surveyed.spec ?? null,
    ...(incremental?.changeStream && { changeStream: true as const }),
    initial: surveyed.cursor?.initial ?? null,
    buildStamp: stream.buildStamp,
  };
  const carriesDeletes = deletes !== undefined || incremental?.changeStream === true;
  const reloads = !options.byKeyOnly && isBetterBegunAgain(source, branches);
  const oldRows = await Promise.all(branches.map((branch) => judgeOldRows(context, source, branch)));
  const usable = how.group && !reloads ? saved.state : withoutRound(saved.state);
  const reconciled = reconcile(
    oldRows.some(({ needsReload }) => needsReload) ? startingOver(usable) : usable,
    identity,
    branches.map((branch, index) => ({
      ...branch.destination,
      ...oldRows[index]!.recorded,
      mapping: mappingOf(context.job, source, branch),
      expires: branch.destination.expires || (carriesDeletes && !branch.destination.keepsTombstones),
    })),
    options.adoptState ?? false,
  );
  const hiddenFields = await look(retryPolicy(context, pipeline.retry, source.label), () =>
    checkHiddenFields(context, source, branches, reconciled.state, how.thorough ?? false),
  );
  const isStateful = [...transforms.values(), ...destinations].some(({ stateful }) => stateful);
  const facts = { ...source, ...reconciled, branches, isStateful, options, thorough: how.thorough ?? false };
  const coming = ({ destination }: Branch): typeof destination.scriptRunner =>
    how.afterPreSql || reconciled.state.round ? undefined : destination.scriptRunner;
  // A table that preSql is about to redefine is judged afterwards.
  const redefined = branches.filter((branch) => coming(branch)?.mayCure.includes('column-missing'));
  const expectedFields = await look(retryPolicy(context, pipeline.retry, source.label), () =>
    checkExpectedFields(context, source, {
      branches,
      skipped: redefined.map(({ node }) => node.name),
      state: reconciled.state,
      thorough: facts.thorough,
    }),
  );
  const findings = [
    ...source.findings,
    ...branches.flatMap((branch) =>
      branch.destination.findings.filter(({ rule }) => !coming(branch)?.mayCure.includes(rule)),
    ),
    ...hiddenFields.findings,
    ...expectedFields.findings,
    ...branches.flatMap((branch) => unnamedKeyFindings(source, branch)),
    ...oldRows.flatMap((each) => each.findings),
    ...reconciled.findings,
    ...takeOverFindings(source, branches, reconciled.state),
    ...applyRules(STREAM_RULES, facts),
    ...(await otherJobFindings(context.store, source, branches)),
    ...branches.flatMap((branch, index) =>
      applyRules([...BRANCH_RULES, ...DUPLICATE_RULES], {
        ...facts,
        branch,
        willBeEmptied: coming(branch)?.erasure?.total === true || oldRows[index]!.startsPurge,
      }),
    ),
    ...(options.temporal
      ? await (await import('./temporal/checks.js')).temporalFindings(context.job, facts)
      : []),
  ];
  const keepsFingerprints = reconciled.keepsFingerprints && !saved.damage;
  // What workers have done since their coordinator died is not in a destination that is empty.
  const attaches = options.temporal && !options.dryRun && !destinations.some(({ empty }) => empty);
  const passed = source.passed.length > 0 ? source.passed : undefined;
  const state = {
    ...(attaches ? reconciled.state : withoutTickets(reconciled.state)),
    passed,
    hiddenFields: hiddenFields.remembered,
    checkedFields: expectedFields.remembered,
  };
  const judged = applyAccept(findings, context, pipeline);
  return { ...source, ...judged, branches, isStateful, state, keepsFingerprints };
}

export async function inspect(context: Context, label: string, options: InspectOptions): Promise<Inspection> {
  const source = await inspectSource(context, label);
  if (source.misfits.length > 0) throw SyncError.refused(source.misfits.map(sentence).join('\n'));
  return inspectDestinations(context, source, options);
}
