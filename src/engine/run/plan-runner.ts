import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { loadCollector } from '../../job/plugins/registry.js';
import type { Fingerprints } from '../../plugin/state/collector.js';
import {
  advanceTask,
  completeTask,
  finishPlan,
  type PlanSlot,
  planIn,
  runnableTasks,
  withTicket,
} from '../../state/rules/commit.js';
import { type Disclosure, publicCursor } from '../../state/store/disclosure.js';
import type { Plan } from '../../state/schema.js';
import { Checkpointer } from './checkpoint-timer.js';
import type { Assignment } from './task-builder.js';
import { Counted } from '../../state/manager/processed-rows.js';
import type { StreamRun } from './stream-run.js';
import { disclosureOf } from '../inspect/hiding/hidden-keys.js';
import { PlanFingerprints } from '../../state/manager/fingerprints.js';
import { channelsOf, documentsLeft, documentsRead, windowOf } from '../plan/planner.js';
import { overLimit } from './rejects.js';
import { type Pass, RUN_NAMES } from '../runtime/result.js';
import { LinkedAbortController } from '../runtime/abort.js';

/** Bytes of rejected documents at which a checkpoint no longer waits for its interval. */
const MAX_REJECT_BACKLOG = 16 * 1024 * 1024;

/**
 * Runs what is left of the saved plan in `lane`, and commits it. On any failure or stop, the tasks finish their
 * batches in flight and a last checkpoint is saved. Returns the fingerprints for the plan that follows.
 */
export async function runPlan(
  delivery: StreamRun,
  lane: PlanSlot,
  resumed: boolean,
  delivered?: Fingerprints,
): Promise<Fingerprints | undefined> {
  const { coordinator, inspection, result, deadLetters } = delivery;
  const plan = (): Plan => planIn(delivery.state, lane)!;
  const pass = passOf(plan(), resumed, disclosureOf(inspection));
  result.passes.push(pass);
  coordinator.observer.log(
    'info',
    `${resumed ? 'Resuming' : 'Starting'} the ${RUN_NAMES[pass.kind]} of ${result.stream}.`,
    { stream: result.stream, ...pass },
  );
  coordinator.expect(documentsLeft(plan()));

  if (coordinator.fleet && !plan().span && !plan().ticket) {
    delivery.state = withTicket(delivery.state, lane, randomBytes(8).toString('hex'));
    await delivery.checkpoint();
  }

  const collectors = await loadCollector();
  const fingerprints = new PlanFingerprints(collectors, delivered);
  const { kind, cursorType, isHistory } = plan();
  const counted =
    inspection.isStateful && lane === 'ordinary' && cursorType
      ? await Counted.load(delivery.areas, collectors, kind !== 'incremental')
      : undefined;
  // Newcomers get the history, and nothing before it.
  const writers = inspection.targets.flatMap(({ node }, index) =>
    delivery.state.destinations[index]!.isNewcomer === isHistory ? node.name : [],
  );
  const halting = new LinkedAbortController(coordinator.stop);
  const halt = halting.signal;
  let hasFailed = false as boolean;
  const fail = (error: unknown): void => {
    hasFailed = true;
    halting.abort(error);
  };
  const checkpointer = new Checkpointer(
    coordinator.job.state.checkpointInterval,
    () => delivery.checkpoint(),
    fail,
  );

  const assignment = (index: number): Assignment => ({
    isPlanned: true,
    writers,
    isAside: isHistory,
    retriesRejects: false,
    describe() {
      const {
        tasks,
        cursorType: type,
        plannedAt,
        from,
        before,
        bound,
        overlap,
        span,
        token,
        ticket,
      } = plan();
      const { range, position, receipt } = tasks[index]!;
      const field = inspection.surveyed.cursor?.field;
      const { batchLimit } = coordinator.throttle;
      return {
        input: span ? { ...span, from: token!, batchLimit } : { range, position, bound, batchLimit },
        collect: {
          cursor: field && type ? { field, type, bound, overlap } : undefined,
          delivered: fingerprints.delivered,
          processed: counted?.start(),
        },
        plan: { kind, task: index, plannedAt, window: { from, before, bound } },
        ticket,
        receipt,
      };
    },
    onCollected(collected) {
      delivery.state = advanceTask(delivery.state, lane, index, collected);
      pass.read += collected.counts.read;
      fingerprints.record(collected.fingerprints);
      counted?.hold(collected.processed);
      if (collected.position !== undefined) counted?.release();
      const tooMany = collected.rejects.length > 0 ? overLimit(delivery) : undefined;
      if (tooMany) fail(tooMany);
      // A token comes after the documents that it covers, in a batch of its own.
      if (plan().span ? pass.read > 0 : collected.counts.read > collected.counts.unchanged)
        checkpointer.touch(deadLetters.backlog > MAX_REJECT_BACKLOG);
    },
    onFailedAttempt: () => {
      fingerprints.distrust();
    },
    onDone() {
      delivery.state = completeTask(delivery.state, lane, index);
      counted?.release();
    },
  });

  // A fleet may grow meanwhile, which the coordinator's own limit follows.
  const followsFleet = coordinator.fleet && !inspection.pipeline.setsChannels;
  const channels = pLimit(followsFleet ? Infinity : channelsOf(coordinator, inspection));
  const runTask = (index: number): Promise<void> => delivery.dispatch(assignment(index), halt).catch(fail);
  for (let next = runnableTasks(plan()); next.length > 0 && !halt.aborted; next = runnableTasks(plan())) {
    await channels.map(next, (index) => coordinator.channels(runTask, index));
    // A workflow of the next phase may outlive this process. No task of this one must then run again, and outrank it.
    if (plan().ticket && runnableTasks(plan()).length > 0) await delivery.checkpoint().catch(fail);
  }

  halting.release();
  checkpointer.cancel();
  const unfinished = hasFailed || runnableTasks(plan()).length > 0;
  // Rejects are judged anew, since batches that were in flight may have added to them.
  const error: unknown =
    overLimit(delivery, unfinished ? undefined : documentsRead(plan())) ??
    (unfinished ? halt.reason : undefined);
  if (error !== undefined) {
    await delivery.retirement.guard(delivery.checkpoint());
    throw error as Error;
  }
  await delivery.retirement.retire();

  if (fingerprints.overflowed) {
    delivery.warn(
      'The overlap holds over a million documents, so some unchanged ones are sent again. A shorter lookback avoids that.',
    );
  }
  const collected = lane === 'ordinary' ? fingerprints.collected : undefined;
  counted?.finish();
  await delivery.retirement.guard(delivery.commit(finishPlan(delivery.state, lane), collected));
  return collected;
}

function passOf(plan: Plan, resumed: boolean, disclosure: Disclosure): Pass {
  return {
    kind: plan.kind,
    resumed,
    ...windowOf(plan, (value) => publicCursor(value, disclosure)),
    tasks: plan.tasks.length,
    read: 0,
  };
}
