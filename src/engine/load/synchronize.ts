import { isDeepStrictEqual } from 'node:util';
import { isHistoryLost, isToken, type Watermark } from '../../plugin/changes.js';
import type { Fingerprints } from '../../plugin/state/collector.js';
import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { slotOf, planIn, planToFinish, startPlan } from '../../state/rules/commit.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { publicCursor } from '../../state/store/disclosure.js';
import type { Plan, StreamState } from '../../state/schema.js';
import type { Request } from '../../state/rules/window.js';
import { accepts } from '../inspect/checks/accept.js';
import type { StreamRun } from '../run/stream-run.js';
import { resendProblem } from '../inspect/checks/duplicates.js';
import { disclosureOf } from '../inspect/hiding/hidden-keys.js';
import type { Inspection } from '../inspect/inspect.js';
import { updateHidingNotes } from './hiding-note.js';
import { HISTORY_LOST_FIX } from '../inspect/change-log.js';
import { makePlan } from '../plan/planner.js';
import { beginPurges, finishPurges } from './purge.js';
import { reconcileIfDue } from '../verify/reconcile-due.js';
import { canLookUp, listRejects, overLimit, retryRejects } from '../run/rejects.js';
import { runPlan } from '../run/plan-runner.js';
import type { StreamWork } from '../run/run-stream.js';
import { sendMissingRows } from '../inspect/takeover.js';

/** `sync run`. */
export const synchronize: StreamWork = async (delivery, request) => {
  const { coordinator, result, deadLetters } = delivery;
  if (request.kind !== 'backfill') await beginPurges(delivery);
  await updateHidingNotes(delivery);
  await catchUp(delivery, request).catch((error: unknown) => recover(delivery, request, error));
  if (request.kind !== 'backfill') {
    await finishPurges(delivery);
    await updateHidingNotes(delivery);
    if (delivery.state.destinations.some(({ isNewcomer }) => isNewcomer))
      await runNewPlan(delivery, { kind: 'history' });
    await sendMissingRows(delivery);
    await reconcileIfDue(delivery);
  }
  if (result.rejected > 0 && deadLetters.unresolved.length > 0) {
    const rejects = deadLetters.unresolved.filter((reject) => reject.run === coordinator.run);
    delivery.warn(
      `${pluralize(rejects.length, 'document')} rejected within the error limit, and kept for \`sync rejects retry\`.${listRejects(delivery, rejects)}`,
    );
  }
};

/** Answers lost history with a new load, where that is wanted and has not just been tried. Throws all else. */
async function recover(delivery: StreamRun, request: Request, error: unknown): Promise<void> {
  if (!isHistoryLost(error)) throw error;
  const { message } = SyncError.from(error);
  const wanted =
    request.kind === 'full' || delivery.inspection.pipeline.incremental?.onLostHistory === 'reload';
  if (!wanted) throw new SyncError('permanent', message, { fix: HISTORY_LOST_FIX });
  if (delivery.result.passes.some(({ kind, resumed }) => !resumed && (kind === 'first' || kind === 'full'))) {
    throw new SyncError('permanent', message, {
      fix: 'That happened during the load itself. If the log is too short to outlast one, enlarge it. Then run again.',
    });
  }
  delivery.warn(`${message} Everything is loaded again, and then keys are compared.`);
  await runNewPlan(delivery, { kind: 'full' }).catch((again: unknown) => recover(delivery, request, again));
}

/** Clears what blocks, finishes what is unfinished, then does what was asked. */
async function catchUp(delivery: StreamRun, request: Request): Promise<void> {
  const { coordinator, inspection, result, deadLetters } = delivery;
  const { blocking } = deadLetters;
  // Read before the first commit, which drops them. They hold only while nothing else is written.
  const idle = blocking.length === 0 && delivery.state.plans.length === 0;
  let delivered =
    idle && inspection.keepsFingerprints
      ? await coordinator.store.fingerprints(inspection.saved.key)
      : undefined;

  const backfill = planIn(delivery.state, 'backfill');
  const ordinary = planToFinish(delivery.state, request);
  result.resumed ||= backfill !== undefined || ordinary !== undefined;

  const isNewCopy = !inspection.pipeline.incremental && !ordinary;
  if (isNewCopy && !canLookUp(inspection)) {
    // They are of a copy that was discarded. Those that the source still has, the new copy finds again.
    deadLetters.record({ rejects: [], resolved: blocking.map(({ key }) => key) }, coordinator.run, true);
    // A round's new full copy reads them anyway, perhaps into a table that would keep both rows.
  } else if (!isNewCopy || !delivery.state.round) {
    await retryRejects(delivery, blocking);
    const blocked = overLimit(delivery);
    if (blocked) throw blocked;
  }

  let next: Request | undefined = request;
  if (backfill) {
    await runPlan(delivery, 'backfill', true);
    const sameRange =
      request.kind === 'backfill' &&
      !backfill.isHistory &&
      isDeepStrictEqual([backfill.from, backfill.before], [request.from, request.before]);
    if (sameRange) next = undefined;
  }
  if (ordinary) {
    delivered = await runPlan(delivery, 'ordinary', true);
    if (!inspection.pipeline.incremental) {
      // Without a cursor, catching up would mean copying everything a second time.
      next = undefined;
      delivery.warn(
        `This run finished the copy begun at ${new Date(ordinary.plannedAt).toISOString()}. Changes since then to the part already copied come with the next run.`,
      );
    } else if (servesAsFull(ordinary, inspection)) next = { kind: 'ordinary' };
  }
  if (next?.kind === 'full' && inspection.surveyed.token && isToken(delivery.state.watermark)) {
    // The load takes a new token, and the deletes before that are better heard of than searched for.
    await runNewPlan(delivery, { kind: 'ordinary' }).catch((error: unknown) => {
      if (!isHistoryLost(error)) throw error;
    });
  }
  if (next) await runNewPlan(delivery, next, next.kind === 'ordinary' ? delivered : undefined);
}

/** Whether finishing `plan` does what --full asks for: it covers all, and the columns have not changed under it. */
function servesAsFull(plan: Plan, { saved, state, surveyed }: Inspection): boolean {
  const mappings = ({ destinations }: StreamState): string[] =>
    destinations.map(({ mapping }) => mapping).sort();
  return (
    plan.kind !== 'incremental' &&
    isDeepStrictEqual(plan.from, surveyed.cursor?.initial) &&
    isDeepStrictEqual(mappings(saved.state), mappings(state))
  );
}

async function runNewPlan(delivery: StreamRun, request: Request, delivered?: Fingerprints): Promise<void> {
  const { coordinator, inspection, result, state } = delivery;
  const plan = await makePlan(
    coordinator,
    inspection,
    state,
    request,
    result.resumed || result.passes.length > 0 ? undefined : inspection.surveyed,
  );
  if (plan.rewind) {
    const show = (value: Watermark | null): string =>
      cursorText(publicCursor(value, disclosureOf(inspection)));
    const start = plan.from === undefined ? 'the beginning' : show(plan.from);
    delivery.warn(
      `The watermark ${show(state.watermark)} is ahead of the source's clock, so this run starts from ${start} and moves it back.`,
    );
  }
  const startsOver =
    plan.kind === 'incremental' ? plan.from === undefined : plan.kind === 'first' || plan.kind === 'full';
  for (const target of inspection.targets.filter((_, index) => state.destinations[index]!.populated)) {
    const problem = startsOver && resendProblem(target, inspection.pipeline, state);
    if (problem && !accepts('resend', inspection.pipeline, coordinator.options))
      throw new SyncError('permanent', problem.message, problem);
    if (plan.token && !plan.span && !plan.missesDeletes)
      delivery.warn(
        `${target.destination.endpoint.name} holds rows from before this job, and those whose documents are gone stay. \`sync verify\` finds them.`,
      );
  }
  delivery.state = startPlan(state, plan);
  await delivery.checkpoint();
  await runPlan(delivery, slotOf(plan), false, delivered);
  // What changed during a load is in the change stream.
  if (plan.token && !plan.span) await runNewPlan(delivery, { kind: 'ordinary' });
}
