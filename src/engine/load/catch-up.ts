// Decides which plans a run works on, and in which order. `plan-runner.ts` runs each of them.
import { isDeepStrictEqual } from 'node:util';
import { isHistoryLost, isToken, type Watermark } from '../../plugin/changes.js';
import { SyncError } from '../../plugin/errors.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { findPlan, planToFinish } from '../../state/rules/commit.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import type { LoadRequest } from '../../state/rules/window.js';
import type { Plan, StreamState } from '../../state/schema.js';
import { publicCursor } from '../../state/store/disclosure.js';
import { CHANGE_LOG_LOST_FIX } from '../inspect/change-log.js';
import { accepts } from '../inspect/checks/accept.js';
import { resendProblem } from '../inspect/checks/duplicates.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { canLookUp, type Inspection } from '../inspect/inspection.js';
import { channelsFor, makePlan } from '../plan/planner.js';
import { resumePlan, runPlan } from '../run/plan-runner.js';
import { checkErrorLimit, resendRejects } from '../run/rejects.js';
import type { StreamRun } from '../run/stream-run.js';

/** Sends the rejects that block the stream, finishes the plans of earlier runs, and then does what was asked. */
export async function catchUp(run: StreamRun, request: LoadRequest): Promise<void> {
  try {
    await resendBlockingRejects(run, request);
    const next = await finishEarlierPlans(run, request);
    if (next?.kind === 'full') await drainBeforeFullLoad(run);
    if (next) await planAndRun(run, next, { skipsDelivered: next.kind === 'ordinary' });
  } catch (error) {
    await reloadIfHistoryLost(run, request, error);
  }
}

/** Gives the writers that were added to the job the documents behind the watermark. */
export async function backfillNewWriters(run: StreamRun): Promise<void> {
  if (run.state.destinations.some(({ needsBackfill }) => needsBackfill))
    await planAndRun(run, { kind: 'writer-backfill' });
}

async function resendBlockingRejects(run: StreamRun, request: LoadRequest): Promise<void> {
  const { inspection, checkpoints, result, state } = run;
  const { blocking } = checkpoints.rejects;
  const unfinished = planToFinish(state, request);
  result.resumed ||= unfinished !== undefined || findPlan(state, 'backfill') !== undefined;

  const isNewFullCopy = !inspection.pipeline.incremental && !unfinished;
  if (isNewFullCopy && !canLookUp(inspection)) {
    // These rejects are from a copy that was discarded. The new copy finds again those that the source still has.
    checkpoints.clearRejects(blocking.map(({ key }) => key));
    return;
  }
  // A new full copy in a load cycle reads them anyway, perhaps into a table that would keep both rows.
  if (isNewFullCopy && state.loadCycle) return;
  await resendRejects(run, blocking);
  const overLimit = checkErrorLimit(run);
  if (overLimit) throw overLimit;
}

/** Returns what is still to be done of the request. */
async function finishEarlierPlans(run: StreamRun, request: LoadRequest): Promise<LoadRequest | undefined> {
  const { inspection } = run;
  const backfill = findPlan(run.state, 'backfill');
  if (backfill) await resumePlan(run, 'backfill');
  if (request.kind === 'backfill') {
    const wasSameRange =
      backfill &&
      !backfill.isWriterBackfill &&
      isDeepStrictEqual([backfill.from, backfill.before], [request.from, request.before]);
    return wasSameRange ? undefined : request;
  }

  const ordinary = planToFinish(run.state, request);
  if (!ordinary) return request;
  await resumePlan(run, 'ordinary');
  if (inspection.pipeline.incremental)
    return countsAsFullRun(ordinary, inspection) ? { kind: 'ordinary' } : request;
  // Without a cursor, catching up would mean copying everything a second time.
  run.warn(
    `This run finished the copy begun at ${new Date(ordinary.plannedAt).toISOString()}. Changes since then to the part already copied come with the next run.`,
  );
  return undefined;
}

/** Whether a finished plan has done what --full asks for: it covered everything, and the columns did not change under it. */
function countsAsFullRun(plan: Plan, { saved, state, survey }: Inspection): boolean {
  const mappings = ({ destinations }: StreamState): string[] =>
    destinations.map(({ mapping }) => mapping).sort();
  return (
    plan.kind !== 'incremental' &&
    isDeepStrictEqual(plan.from, survey.cursor?.initial) &&
    isDeepStrictEqual(mappings(saved.state), mappings(state))
  );
}

/** A full load starts at a new token. Reading the deletes before that token is cheaper than finding them by comparing keys. */
async function drainBeforeFullLoad(run: StreamRun): Promise<void> {
  if (!run.inspection.survey.token || !isToken(run.state.watermark)) return;
  await planAndRun(run, { kind: 'ordinary' }).catch((error: unknown) => {
    if (!isHistoryLost(error)) throw error;
  });
}

/** If the change stream no longer has the changes since the watermark, loads everything again. Any other error is thrown. */
async function reloadIfHistoryLost(run: StreamRun, request: LoadRequest, error: unknown): Promise<void> {
  if (!isHistoryLost(error)) throw error;
  const { message } = SyncError.from(error);
  const isWanted = request.kind === 'full' || run.inspection.pipeline.incremental?.onLostHistory === 'reload';
  if (!isWanted) throw new SyncError('permanent', message, { fix: CHANGE_LOG_LOST_FIX });
  if (run.result.passes.some(({ kind, resumed }) => !resumed && (kind === 'first' || kind === 'full'))) {
    throw new SyncError('permanent', message, {
      fix: 'That happened during the load itself. If the log is too short to outlast one, enlarge it. Then run again.',
    });
  }
  run.warn(`${message} Everything is loaded again, and then keys are compared.`);
  await planAndRun(run, { kind: 'full' }).catch((again: unknown) => reloadIfHistoryLost(run, request, again));
}

async function planAndRun(
  run: StreamRun,
  request: LoadRequest,
  options = { skipsDelivered: false },
): Promise<void> {
  const { inspection, result, state, executor } = run;
  // The survey of the inspection is out of date once the run has done other work.
  const survey = result.resumed || result.passes.length > 0 ? undefined : inspection.survey;
  const plan = await makePlan(inspection, {
    state,
    request,
    survey,
    channels: channelsFor(inspection, executor),
  });
  checkNewPlan(run, plan);
  await runPlan(run, plan, options);
  // What has changed during a load is in the change stream.
  if (plan.token && !plan.span) await planAndRun(run, { kind: 'ordinary' });
}

/** Makes the checks that depend on the plan, and so could not be made by the inspection. */
function checkNewPlan(run: Pick<StreamRun, 'context' | 'inspection' | 'state' | 'warn'>, plan: Plan): void {
  const { inspection, state, context } = run;
  const { pipeline, targets } = inspection;
  if (plan.rewind) {
    const show = (value: Watermark | null): string =>
      cursorText(publicCursor(value, buildDisclosure(inspection)));
    const start = plan.from === undefined ? 'the beginning' : show(plan.from);
    run.warn(
      `The watermark ${show(state.watermark)} is ahead of the source's clock, so this run starts from ${start} and moves it back.`,
    );
  }
  const readsFromStart =
    plan.kind === 'incremental' ? plan.from === undefined : plan.kind === 'first' || plan.kind === 'full';
  for (const target of targets) {
    const { endpoint } = target.destination;
    if (!destinationRecord(state, endpoint).populated) continue;
    const problem = readsFromStart && resendProblem(target, pipeline, state);
    if (problem && !accepts('resend', pipeline, context.options))
      throw new SyncError('permanent', problem.message, problem);
    if (plan.token && !plan.span && !plan.missesDeletes)
      run.warn(
        `${endpoint.name} holds rows from before this job, and those whose documents are gone stay. \`sync verify\` finds them.`,
      );
  }
}
