// The commit rules: how plans, acknowledgements and finished runs change a stream's state.
import type { Token, Watermark } from '../../plugin/changes.js';
import type { Collected } from '../../plugin/state/collector.js';
import { highestOf } from '../../plugin/cursor.js';
import {
  cursorMark,
  EMPTY_STATE,
  forgetting,
  type Plan,
  type PlannedTask,
  type StreamState,
  withDestinations,
} from '../schema.js';
import type { Request } from './window.js';

/** An ordinary plan and a backfill do not disturb each other. */
export type PlanSlot = 'ordinary' | 'backfill';

export function slotOf(plan: Pick<Plan, 'kind'>): PlanSlot {
  return plan.kind === 'backfill' ? 'backfill' : 'ordinary';
}

export function planIn(state: StreamState, lane: PlanSlot): Plan | undefined {
  return state.plans.find((plan) => slotOf(plan) === lane);
}

/** The ordinary plan that a run finishes before it does what was asked. */
export function planToFinish(state: StreamState, request: Request): Plan | undefined {
  // A backfill leaves it alone, since finishing it would move the watermark.
  if (request.kind === 'backfill') return undefined;
  const plan = planIn(state, 'ordinary');
  // A full run makes up for the changes, whose history may be the very thing that is lost.
  return request.kind === 'full' && plan?.span ? undefined : plan;
}

function withPlan(state: StreamState, lane: PlanSlot, plan: Plan | undefined): StreamState {
  const others = state.plans.filter((each) => slotOf(each) !== lane);
  return { ...state, plans: plan ? [...others, plan] : others };
}

function withHistory(state: StreamState): StreamState {
  return withDestinations(state, () => ({ isNewcomer: undefined }));
}

/** Must be saved before the plan's first write. */
export function startPlan(state: StreamState, plan: Plan): StreamState {
  const started = { ...withPlan(state, slotOf(plan), plan), partlyLoaded: state.watermark === null };
  // A full run is the history.
  return plan.kind === 'full' ? withHistory(started) : started;
}

/** Must be saved before a workflow of that name is started. */
export function withTicket(state: StreamState, lane: PlanSlot, ticket: string): StreamState {
  return withPlan(state, lane, { ...planIn(state, lane)!, ticket });
}

function updateTask(plan: Plan, index: number, change: Partial<PlannedTask>): Plan {
  return { ...plan, tasks: plan.tasks.with(index, { ...plan.tasks[index]!, ...change }) };
}

/** Takes only what a StateCollector has released, which the writer has acknowledged. */
export function advanceTask(
  state: StreamState,
  lane: PlanSlot,
  index: number,
  collected: Collected & Pick<PlannedTask, 'receipt'>,
): StreamState {
  const plan = planIn(state, lane)!;
  const task = plan.tasks[index]!;
  const advanced = updateTask(plan, index, {
    position: collected.position ?? task.position,
    read: task.read + collected.counts.read,
    receipt: collected.receipt,
  });
  const highest = highestOf(collected.highest, plan.highest);
  const token = (plan.span && (collected.position as Token | undefined)) ?? plan.token;
  return withPlan(state, lane, { ...advanced, highest, token });
}

export function completeTask(state: StreamState, lane: PlanSlot, index: number): StreamState {
  return withPlan(state, lane, updateTask(planIn(state, lane)!, index, { done: true, receipt: undefined }));
}

/** The indexes of the tasks that may run now: those left of the earliest unfinished phase. */
export function runnableTasks({ tasks }: Plan): number[] {
  const phase = Math.min(...tasks.filter((task) => !task.done).map((task) => task.phase));
  return tasks.flatMap((task, index) => (!task.done && task.phase === phase ? [index] : []));
}

/** The only way in which a run moves the watermark. */
export function finishPlan(state: StreamState, lane: PlanSlot): StreamState {
  const plan = planIn(state, lane)!;
  if (plan.tasks.some((task) => !task.done))
    throw new Error('a plan was committed before all its tasks were done');
  const rest = withPlan(state, lane, undefined);
  if (lane === 'backfill') return plan.isHistory ? withHistory(rest) : rest;
  const watermark =
    plan.token ?? highestOf(plan.rewind ? plan.rewind.to : cursorMark(state), plan.highest) ?? null;
  const debt = {
    ...(plan.missesDeletes && { owesReconcile: true as const }),
    ...(plan.takesOver && { owesMissingRows: true as const }),
  };
  const hadChanges = plan.span !== undefined && plan.tasks.some(({ read }) => read > 0);
  const loaded = withDestinations(rest, (index) => {
    const { purge } = rest.destinations[index]!;
    return {
      ...(purge?.below !== undefined && { purge: { ...purge, isLoaded: true } }),
      ...(hadChanges && { refilledAt: undefined }),
    };
  });
  const round = state.round && { round: { ...state.round, copied: true } };
  return { ...loaded, ...round, ...debt, watermark, syncedThrough: plan.plannedAt, partlyLoaded: false };
}

/**
 * An operator's watermark, or none. Plans go, since finishing one would overwrite it. After a reset everything
 * is read, even with `initial: destination`: the table's greatest value may come from a run that did not finish.
 */
export function setWatermark(state: StreamState, watermark: Watermark | null): StreamState {
  if (watermark !== null) return { ...forgetting(state), watermark, plans: [] };
  return { ...EMPTY_STATE, partlyLoaded: true };
}
