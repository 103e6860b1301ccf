// The commit rules: how plans, acknowledgements and finished runs change a stream's state. These are pure functions.
// `CheckpointManager` applies them and saves the result.
import type { Token, Watermark } from '../../plugin/changes.js';
import { highestOf } from '../../plugin/cursor.js';
import type { Collected } from '../../plugin/state/collector.js';
import { cursorWatermark, EMPTY_STATE, type Plan, type PlannedTask, type StreamState } from '../schema.js';
import { updateDestinations } from './destinations.js';
import { withoutPluginState } from './restore.js';
import type { LoadRequest } from './window.js';

/** A stream has room for one unfinished plan in each slot, so a backfill does not disturb an ordinary run. */
export type PlanSlot = 'ordinary' | 'backfill';

export function slotOf(plan: Pick<Plan, 'kind'>): PlanSlot {
  return plan.kind === 'backfill' ? 'backfill' : 'ordinary';
}

export function findPlan(state: StreamState, slot: PlanSlot): Plan | undefined {
  return state.plans.find((plan) => slotOf(plan) === slot);
}

/** The ordinary plan that a run finishes before it does what was asked. */
export function planToFinish(state: StreamState, request: LoadRequest): Plan | undefined {
  // Finishing the plan would move the watermark, which a backfill must not do.
  if (request.kind === 'backfill') return undefined;
  const plan = findPlan(state, 'ordinary');
  // A full run replaces an unfinished read of the change stream, which may no longer have those changes.
  return request.kind === 'full' && plan?.span ? undefined : plan;
}

function withoutPlan(state: StreamState, slot: PlanSlot): StreamState {
  return { ...state, plans: state.plans.filter((plan) => slotOf(plan) !== slot) };
}

export function withPlan(state: StreamState, plan: Plan): StreamState {
  return { ...state, plans: [...withoutPlan(state, slotOf(plan)).plans, plan] };
}

function withoutWriterBackfills(state: StreamState): StreamState {
  return updateDestinations(state, () => ({ needsBackfill: undefined }));
}

export function startPlan(state: StreamState, plan: Plan): StreamState {
  const started = { ...withPlan(state, plan), partlyLoaded: state.watermark === null };
  // A full run sends everything to every writer, so a new writer needs no backfill of its own.
  return plan.kind === 'full' ? withoutWriterBackfills(started) : started;
}

function updateTask(plan: Plan, index: number, change: Partial<PlannedTask>): Plan {
  return { ...plan, tasks: plan.tasks.with(index, { ...plan.tasks[index]!, ...change }) };
}

/** `progress` must come from a StateCollector, which releases only what the writers have acknowledged. */
export function advanceTask(
  plan: Plan,
  index: number,
  progress: Collected & Pick<PlannedTask, 'ackOffset'>,
): Plan {
  const task = plan.tasks[index]!;
  const advanced = updateTask(plan, index, {
    position: progress.position ?? task.position,
    read: task.read + progress.counts.read,
    ackOffset: progress.ackOffset,
  });
  const token = (plan.span && (progress.position as Token | undefined)) ?? plan.token;
  return { ...advanced, highest: highestOf(progress.highest, plan.highest), token };
}

export function completeTask(plan: Plan, index: number): Plan {
  return updateTask(plan, index, { done: true, ackOffset: undefined });
}

/** The indexes of the tasks that may run now: the unfinished ones of the earliest unfinished phase. */
export function runnableTasks({ tasks }: Plan): number[] {
  const phase = Math.min(...tasks.filter((task) => !task.done).map((task) => task.phase));
  return tasks.flatMap((task, index) => (!task.done && task.phase === phase ? [index] : []));
}

export function documentsLeft({ tasks }: Plan): number {
  return tasks.reduce((sum, task) => sum + (task.done ? 0 : Math.max(0, task.estimate - task.read)), 0);
}

export function documentsRead({ tasks }: Plan): number {
  return tasks.reduce((sum, task) => sum + task.read, 0);
}

/** Removes a finished plan from the state. This is the only place where a run moves the watermark. */
export function finishPlan(state: StreamState, plan: Plan): StreamState {
  if (plan.tasks.some((task) => !task.done))
    throw new Error('a plan was committed before all its tasks were done');
  const rest = withoutPlan(state, slotOf(plan));
  if (plan.kind === 'backfill') return plan.isWriterBackfill ? withoutWriterBackfills(rest) : rest;

  const previous = plan.rewind ? plan.rewind.to : cursorWatermark(state);
  const hadChanges = plan.span !== undefined && documentsRead(plan) > 0;
  return {
    ...updateDestinations(rest, ({ purge }) => ({
      ...(purge?.below !== undefined && { purge: { ...purge, isLoaded: true } }),
      ...(hadChanges && { refilledAt: undefined }),
    })),
    ...(state.loadCycle && { loadCycle: { ...state.loadCycle, copied: true } }),
    ...(plan.missesDeletes && { reconcilePending: true }),
    ...(plan.takesOver && { missingRowsPending: true }),
    watermark: plan.token ?? highestOf(previous, plan.highest) ?? null,
    syncedThrough: plan.plannedAt,
    partlyLoaded: false,
  };
}

/**
 * Sets the watermark for `sync state set`, or removes it for `sync state reset`. Unfinished plans are dropped, since
 * finishing one would overwrite the new value. After a reset everything is read, even with `initial: destination`,
 * because the table's greatest value may come from a run that did not finish.
 */
export function setWatermark(state: StreamState, watermark: Watermark | null): StreamState {
  if (watermark !== null) return { ...withoutPluginState(state), watermark, plans: [] };
  return { ...EMPTY_STATE, partlyLoaded: true };
}
