import { isToken } from '../../plugin/changes.js';
import { isBefore } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { cursorJson, parseCursor } from '../../state/cursor/cursor-text.js';
import { drainPlan, withToken } from '../../state/rules/change-plans.js';
import type { Plan, PlannedTask, StreamState } from '../../state/schema.js';
import { draftPlan, type Request } from '../../state/rules/window.js';
import { type Context, look, retryPolicy, type RunOptions } from '../runtime/context.js';
import type { Inspection } from '../inspect/inspect.js';
import { type Surveyed, surveySource } from '../inspect/survey.js';
import { takeOverPoint } from '../inspect/takeover.js';

/** What the user asked this run to read, with a backfill's ends in the cursor's type. */
export function requestOf({ full, backfill }: RunOptions, { pipeline, surveyed }: Inspection): Request {
  if (!backfill) return { kind: full ? 'full' : 'ordinary' };
  const { cursor, spec } = surveyed;
  if (pipeline.incremental?.changeStream) {
    throw SyncError.refused(
      '--from and --to need a cursor, and this job follows a change stream.',
      'To send the changes since a time again, use `sync state set`.',
    );
  }
  if (!cursor || !spec)
    throw SyncError.refused('--from and --to need a cursor.', 'Add `incremental` to the job.');
  const [from, before] = [backfill.from, backfill.to].map((text) =>
    text === undefined ? undefined : parseCursor(text, cursor.type, spec),
  );
  if (from !== undefined && before !== undefined && !isBefore(from, before)) {
    throw SyncError.refused(
      '--from must be before --to.',
      'The range includes --from and stops short of --to.',
    );
  }
  return { kind: 'backfill', from, before };
}

/** How many of a stream's tasks run at once. Those of a stateful one share its private areas, and take turns. */
export function channelsOf({ fleet }: Context, { isStateful, pipeline }: Inspection): number {
  if (isStateful) return 1;
  return fleet?.channels && !pipeline.setsChannels ? fleet.channels : pipeline.channels;
}

/** Without `surveyed`, a new bound is fixed. Changes nothing. */
export function makePlan(
  context: Context,
  inspection: Inspection,
  state: StreamState,
  request: Request,
  surveyed?: Surveyed,
): Promise<Plan> {
  const { label, reader, stream, pipeline, targets } = inspection;
  const { incremental } = pipeline;
  const channels = channelsOf(context, inspection);

  return look(retryPolicy(context, pipeline.retry, label), async () => {
    const { at, cursor, token } = surveyed ?? (await surveySource(reader, stream.name, incremental, state));
    if (token && isToken(state.watermark) && request.kind === 'ordinary')
      return drainPlan({ from: state.watermark, until: token }, at);

    const takeOver =
      cursor && request.kind === 'ordinary'
        ? await takeOverPoint(inspection, targets, state, cursor)
        : undefined;

    const { phases, ...draft } = draftPlan(state, request, cursor && { ...cursor, takeOver }, at);
    const tasks: PlannedTask[] = [];
    for (const [phase, window] of phases.entries()) {
      const slices = await reader.split(stream.name, { window, channels });
      tasks.push(...spread(slices).map((slice) => ({ ...slice, phase, read: 0, done: false })));
    }
    const plan = { ...draft, tasks, ...(takeOver !== undefined && { takesOver: true as const }) };
    const ownsTable = targets.some(({ destination }) => destination.isOwn);
    return token && !plan.isHistory ? withToken(plan, token, state, request, ownsTable) : plan;
  });
}

/** Takes from each resource in turn, so that tasks which start together load different servers. */
export function spread<Item extends { resource?: string }>(items: readonly Item[]): Item[] {
  const turns = new Map<string | undefined, number>();
  return items
    .map((item) => {
      const turn = turns.get(item.resource) ?? 0;
      turns.set(item.resource, turn + 1);
      return { item, turn };
    })
    .sort((a, b) => a.turn - b.turn)
    .map(({ item }) => item);
}

/** What a plan covers, as results show it. */
export function windowOf(
  { from, before, bound, span }: Plan,
  show = cursorJson,
): { from: Json; to: Json; bound: Json } {
  return {
    from: show(span?.from ?? from),
    to: show(before),
    bound: show(span?.until ?? bound),
  };
}

export function documentsLeft({ tasks }: Plan): number {
  return tasks.reduce((sum, task) => sum + (task.done ? 0 : Math.max(0, task.estimate - task.read)), 0);
}

export function documentsRead({ tasks }: Plan): number {
  return tasks.reduce((sum, task) => sum + task.read, 0);
}
