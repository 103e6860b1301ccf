// Inspects a stream: asks its source and its destinations, matches the saved state with them, and makes the checks.
// Nothing in this folder changes anything.

import { type TracedShapes, traceShapes } from '../../job/graph/shapes.js';
import { hasSecretFilter, type JobNode } from '../../job/job.js';
import type { Finding } from '../../plugin/errors.js';
import type { Transform } from '../../plugin/transform.js';
import { digestFilter } from '../../state/rules/filter.js';
import { type MatchedState, matchState, startingOver } from '../../state/rules/identity.js';
import { withoutLoadCycle } from '../../state/rules/load-cycle.js';
import type { Identity, StreamState } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import { type Context, createRetryPolicy } from '../runtime/context.js';
import { refuseIfFatal } from '../runtime/findings.js';
import { retryReadOnly } from '../runtime/retry.js';
import { withChangeLogFix } from './change-log.js';
import { deletesFilteredRows } from './audit/hard-deletes.js';
import { applyAccept } from './checks/accept.js';
import { checkStream } from './checks/check-stream.js';
import { checkSource } from './checks/source-checks.js';
import { carriesDeletes, type InspectedSource, type Inspection, type InspectOptions } from './inspection.js';
import { hashMapping } from './mapping-hash.js';
import { judgeOldRows, type TargetWithOldRows } from './old-rows/judge.js';
import { Sampler } from './sampler.js';
import { surveySource } from './survey.js';
import { inspectTargets } from './targets.js';

/** Throws if the destinations cannot be inspected. Any other problem is in the result's `findings`. */
export async function inspect(context: Context, label: string, options: InspectOptions): Promise<Inspection> {
  const source = await inspectSource(context, label);
  refuseIfFatal(source.shapeErrors);
  return inspectDestinations(context, source, options);
}

export async function inspectSource(
  context: Context,
  label: string,
  thorough = false,
): Promise<InspectedSource> {
  const { job, plugins, store, options } = context;
  const { stream: name, ...pipeline } = await job.pipeline(label);
  const retryPolicy = createRetryPolicy(context, pipeline.retry, label);
  const reader = await plugins.reader(pipeline.reader.spec);
  const saved = await loadStream(store, { job: job.name, node: pipeline.reader.name, stream: name });
  const transforms = new Map<string, Transform>();
  for (const node of pipeline.flow)
    if (node.kind === 'transform') transforms.set(node.name, await plugins.transform(node.spec));

  return retryReadOnly(retryPolicy, async () => {
    const described = await reader.describe(name).catch((error: unknown) => {
      throw withChangeLogFix(error, saved.state);
    });
    const stream = {
      findings: [],
      ...described,
      filter: filterToKeep(pipeline.reader, described.filter ?? null),
    };
    const survey = await surveySource(reader, name, pipeline.incremental, saved.state);
    const readerFindings = (thorough ? await reader.check?.(name) : undefined) ?? [];
    const traced = traceShapes(pipeline.reader.name, stream, pipeline.flow, transforms);
    const shapes = traced.inputs;
    const source = { label, pipeline, retryPolicy, reader, stream, saved, survey, transforms, shapes };
    const readsAll = thorough || options.full === true || options.backfill !== undefined;
    const { findings, passed } = await checkSource(source, readsAll);
    return {
      ...source,
      shapeErrors: listShapeErrors(traced),
      passed,
      findings: [...stream.findings, ...survey.findings, ...readerFindings, ...findings],
    };
  });
}

/** The state keeps a stream's filter, and messages quote it. A digest shows a change too, but not a secret. */
function filterToKeep(reader: JobNode, filter: string | null): string | null {
  return hasSecretFilter(reader) ? digestFilter(filter) : filter;
}

function listShapeErrors({ unmet, refusals }: TracedShapes): Finding[] {
  const finding = (message: string, fix = 'Correct that node, or those before it.'): Finding => ({
    level: 'fatal',
    rule: 'field-unmet',
    message,
    fix,
  });
  return [
    ...unmet.map(({ node, message }) => finding(`\`${node}\` ${message}${message.endsWith('?') ? '' : '.'}`)),
    ...refusals.map(({ node, error }) => finding(`\`${node}\`: ${error.message}`, error.fix)),
  ];
}

export async function inspectDestinations(
  context: Pick<Context, 'job' | 'options' | 'plugins' | 'store'>,
  source: InspectedSource,
  { thorough = false, loadStep, executorCheck: executorCheck }: InspectOptions,
): Promise<Inspection> {
  const { job, options, plugins, store } = context;
  const sampler = new Sampler(context, source);
  const targets = await Promise.all(
    (await inspectTargets(context, source, { sampler, thorough, loadStep })).map(async (target) => ({
      ...target,
      oldRows: await judgeOldRows(context, source, target, thorough),
    })),
  );
  const saved = loadStep?.startingState(source, targets) ?? withoutLoadCycle(source.saved.state);
  const {
    state,
    findings: stateFindings,
    keepsFingerprints = false,
  } = matchSavedState(context, source, targets, saved);
  const nodes = [...source.transforms.values(), ...targets.map(({ destination }) => destination)];
  const stream = { ...source, targets, state, isStateful: nodes.some(({ stateful }) => stateful) };

  // A check that has nothing to remember leaves its key undefined, which removes what an earlier run saved.
  const remembered = { hiddenFields: undefined, checkedFields: undefined };
  const forChecks = {
    job,
    options,
    thorough,
    store,
    plugins,
    sampler,
    loadStep,
    executorCheck,
    stateFindings,
    remembered,
  };
  const findings = await checkStream({ ...stream, ...forChecks });
  sampler.clear();
  return {
    ...stream,
    ...applyAccept(findings, context, source.pipeline),
    state: { ...state, ...remembered, passed: source.passed.length > 0 ? source.passed : undefined },
    keepsFingerprints: keepsFingerprints && !source.saved.damage,
  };
}

function matchSavedState(
  { job, options }: Pick<Context, 'job' | 'options'>,
  source: InspectedSource,
  targets: TargetWithOldRows[],
  saved: StreamState,
): MatchedState {
  const { pipeline, stream, survey } = source;
  const identity: Identity = {
    source: stream.source,
    filter: stream.filter,
    cursor: survey.spec ?? null,
    ...(pipeline.incremental?.changeStream && { changeStream: true }),
    initial: survey.cursor?.initial ?? null,
    buildStamp: stream.buildStamp,
  };
  const mayDelete = (target: TargetWithOldRows): boolean =>
    carriesDeletes(pipeline) || deletesFilteredRows(source, target);
  const destinations = targets.map((target) => ({
    ...target.destination,
    ...target.oldRows.recorded,
    mapping: hashMapping(job, source, target),
    expires: target.destination.expires || (!target.destination.keepsTombstones && mayDelete(target)),
  }));
  const state = targets.some(({ oldRows }) => oldRows.needsReload) ? startingOver(saved) : saved;
  return matchState(state, identity, destinations, options.adoptState ?? false);
}
