import { isDeepStrictEqual } from 'node:util';
import type { Fingerprints } from '../plugin/collector.js';
import { SyncError } from '../plugin/errors.js';
import { counted } from '../plugin/text.js';
import { laneOf, planIn, startPlan } from '../state/commit.js';
import { cursorJson, showCursor } from '../state/cursor-text.js';
import { loadStream } from '../state/ledger.js';
import type { Plan } from '../state/stream-state.js';
import type { Request } from '../state/window.js';
import { READER_NODE } from '../job/job.js';
import { resendProblem } from './checks.js';
import { Delivery } from './delivery.js';
import type { Group } from './groups.js';
import { inspect, type Inspection, type InspectOptions } from './inspect.js';
import { makePlan, requestOf } from './planner.js';
import { reconcileIfDue } from './reconcile-due.js';
import { listRejects, overLimit, retryRejects } from './rejects.js';
import { emptyStreamResult, ending, sentence, type StreamResult } from './result.js';
import { runPlan } from './run-plan.js';
import type { Coordinator } from './coordinator.js';

/** What a command does with a stream that has passed its checks. */
export type StreamWork = (delivery: Delivery, request: Request) => Promise<void>;

/** Never rejects: a stream that fails must not hold back the others. */
export async function runStream(
  coordinator: Coordinator,
  name: string,
  work: StreamWork,
  group?: Group,
): Promise<StreamResult> {
  const result = emptyStreamResult(name);
  let touched = false;
  try {
    const inspection = await examine(coordinator, result, { group, afterPreSql: true });
    admit(coordinator, inspection);
    touched = true;
    await coordinator.beforeRead();
    await deliver(coordinator, inspection, result, work);
  } catch (error) {
    settle(coordinator, result, error, touched);
  }
  return result;
}

/** Inspects a stream, and enters in its result what even a refusal shows. */
export async function examine(
  coordinator: Coordinator,
  result: StreamResult,
  options: InspectOptions,
): Promise<Inspection> {
  const { job, store, stop } = coordinator;
  const { state } = await loadStream(store, { job: job.name, node: READER_NODE, stream: result.stream });
  result.watermark = result.previousWatermark = cursorJson(state.watermark);
  stop.throwIfAborted();
  const inspection = await inspect(coordinator, result.stream, options);
  result.destination = inspection.destination.endpoint.name;
  return inspection;
}

/** Throws unless the stream has passed its checks, and can do what the command asks. */
export function admit({ options }: Coordinator, inspection: Inspection): void {
  const fatal = inspection.findings.filter((finding) => finding.level === 'fatal');
  if (fatal.length > 0) throw SyncError.refused(fatal.map(sentence).join('\n'));
  requestOf(options, inspection);
}

export async function deliver(
  coordinator: Coordinator,
  inspection: Inspection,
  result: StreamResult,
  work: StreamWork,
): Promise<void> {
  const delivery = await Delivery.begin(coordinator, inspection, result);
  try {
    for (const finding of inspection.findings) delivery.warn(sentence(finding));
    await work(delivery, requestOf(coordinator.options, inspection));
  } finally {
    result.watermark = cursorJson(delivery.state.watermark);
    result.unresolvedRejects = delivery.deadLetters.unresolved.length;
  }
}

/** Ends a stream's result with `error`. Once something was `touched`, no failure counts as a refusal. */
export function settle(
  { job, stop, observer }: Coordinator,
  result: StreamResult,
  error: unknown,
  touched: boolean,
): void {
  Object.assign(result, ending(error, stop, job.redact));
  if (touched && result.errorKind === 'refused') result.errorKind = 'permanent';
  observer.log('debug', job.redact(String((error as Error).stack)), { stream: result.stream });
}

/** `sync run`: clears what blocks, finishes what is unfinished, then does what was asked. */
export const synchronize: StreamWork = async (delivery, request) => {
  const { coordinator, inspection, result, deadLetters } = delivery;
  const { blocking } = deadLetters;
  // Read before the first commit, which drops them. They hold only while nothing else is written.
  const idle = blocking.length === 0 && delivery.state.plans.length === 0;
  let delivered =
    idle && inspection.keepsFingerprints
      ? await coordinator.store.fingerprints(inspection.saved.key)
      : undefined;

  // A backfill leaves ordinary work alone, since finishing that would move the watermark.
  const backfill = planIn(delivery.state, 'backfill');
  const ordinary = request.kind === 'backfill' ? undefined : planIn(delivery.state, 'ordinary');
  result.resumed ||= backfill !== undefined || ordinary !== undefined;

  // A round's new full copy reads them anyway, perhaps into a table that would keep both rows.
  if (!delivery.state.round || inspection.pipeline.incremental || ordinary) {
    await retryRejects(delivery, blocking);
    const blocked = overLimit(delivery);
    if (blocked) throw blocked;
  }

  let next: Request | undefined = request;
  if (backfill) {
    await runPlan(delivery, 'backfill', true);
    const sameRange =
      request.kind === 'backfill' &&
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
  if (next) await runNewPlan(delivery, next, next.kind === 'ordinary' ? delivered : undefined);
  if (request.kind !== 'backfill') await reconcileIfDue(delivery);
  if (result.rejected > 0 && deadLetters.unresolved.length > 0) {
    const rejects = deadLetters.unresolved.filter((reject) => reject.run === coordinator.run);
    delivery.warn(
      `${counted(rejects.length, 'document')} rejected within the error limit, and kept for \`sync rejects retry\`:${listRejects(rejects)}`,
    );
  }
};

/** Whether finishing `plan` does what --full asks for: it covers all, and the columns have not changed under it. */
function servesAsFull(plan: Plan, { saved, state, surveyed }: Inspection): boolean {
  return (
    plan.kind !== 'incremental' &&
    isDeepStrictEqual(plan.from, surveyed.cursor?.initial) &&
    saved.state.identity?.mapping === state.identity?.mapping
  );
}

async function runNewPlan(
  delivery: Delivery,
  request: Request,
  delivered: Fingerprints | undefined,
): Promise<void> {
  const { coordinator, inspection, result, state } = delivery;
  const plan = await makePlan(
    coordinator,
    inspection,
    state,
    request,
    result.resumed ? undefined : inspection.surveyed,
  );
  if (plan.rewind) {
    const start = plan.from === undefined ? 'the beginning' : showCursor(plan.from);
    delivery.warn(
      `The watermark ${showCursor(state.watermark)} is ahead of the source's clock, so this run starts from ${start} and moves it back.`,
    );
  }
  const startsOver = plan.kind === 'incremental' ? plan.from === undefined : plan.kind !== 'backfill';
  const problem = startsOver
    ? resendProblem(inspection, state, state.populated, coordinator.options)
    : undefined;
  if (problem) throw new SyncError('permanent', problem.message, problem);

  delivery.state = startPlan(state, plan);
  await delivery.checkpoint();
  await runPlan(delivery, laneOf(plan), false, delivered);
}

/** `sync rejects retry`. It fails if any document is rejected again. */
export const redeliver: StreamWork = async (delivery) => {
  await retryRejects(delivery, delivery.deadLetters.unresolved);
  const left = delivery.deadLetters.unresolved;
  if (left.length === 0) return;
  throw new SyncError(
    'permanent',
    `${counted(left.length, 'document')} rejected again:${listRejects(left)}`,
    {
      fix: 'Correct the documents or the table, or give them up with `sync rejects dismiss`.',
    },
  );
};
