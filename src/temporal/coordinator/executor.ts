import { randomBytes, randomUUID } from 'node:crypto';
import type { LimitFunction } from 'p-limit';
import type { Executor } from '../../engine/executors/executor.js';
import { createLocalExecutor } from '../../engine/executors/local.js';
import type { ConnectContext } from '../../engine/inspect/connect.js';
import type { Inspection } from '../../engine/inspect/inspection.js';
import type { Task, TaskLink } from '../../engine/task/protocol.js';
import type { Pipeline } from '../../job/job.js';
import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { withoutExecutionIds } from '../../state/rules/restore.js';
import type { StreamState } from '../../state/schema.js';
import { pack } from '../chunked-payload.js';
import { executionIdIn, workflowIdOf } from '../names.js';
import { VERSION } from '../server.js';
import { ActiveTasks } from './active-tasks.js';
import { Attempt, type AttemptContext } from './attempt.js';
import { Execution } from './execution.js';
import { leftoversOf } from './orphans.js';
import { ackOffsetOf, continues, memoFor, orderFor } from './task-request.js';
import type { WorkerPool } from './worker-pool.js';

/**
 * Runs each slice as a workflow of its own, so that no history grows with the number of tasks. Other tasks stay
 * here: they are made of keys or documents, or are the one task of a change stream.
 */
export class TemporalExecutor implements Executor {
  readonly slots: LimitFunction;
  private readonly local: Executor;
  private closing: Promise<void> | undefined;
  private readonly session = randomUUID();
  private readonly active: ActiveTasks;
  /** The workflows that may be open. */
  private readonly open = new Map<string, Execution>();
  /** For each stream, the executionIds that it was last enlisted with. */
  private readonly enlisted = new Map<string, string>();
  private expected = 0;

  constructor(
    private readonly pool: WorkerPool,
    private readonly context: ConnectContext,
  ) {
    this.local = createLocalExecutor(context);
    this.slots = this.local.slots;
    if (!context.job.pipelines[0]!.setsChannels) pool.size(this.slots);
    this.active = new ActiveTasks(pool, context.observer);
  }

  channels({ setsChannels, channels }: Pipeline): number {
    return setsChannels || this.pool.channels === 0 ? channels : this.pool.channels;
  }

  /** Workers may be added during a run, and `slots` grows with them. */
  taskLimit({ setsChannels, channels }: Pipeline): number {
    return setsChannels ? channels : Infinity;
  }

  newExecutionId(): string {
    return randomBytes(8).toString('hex');
  }

  waitUntilReady(): Promise<void> {
    return this.pool.awaitWorkers(this.context);
  }

  async prepareStream(stream: Inspection): Promise<StreamState> {
    // If a destination is empty, it does not hold what the workers have written since their coordinator died.
    const canAttach = !stream.targets.some(({ destination }) => destination.empty);
    const state = canAttach ? stream.state : withoutExecutionIds(stream.state);
    await this.stopOrphans({ ...stream, state });
    return state;
  }

  expect(documents: number): void {
    this.expected += documents;
  }

  /** Waits for workers, and stops those that a dead coordinator left at a plan which the stream no longer has. */
  private async stopOrphans({ label, saved, state, stream }: Inspection): Promise<void> {
    const { observer } = this.context;
    const executionIds = state.plans.flatMap(({ executionId }) => executionId ?? []);
    if (this.enlisted.get(label) === executionIds.join()) return;
    await this.waitUntilReady();
    this.enlisted.set(label, executionIds.join());

    const found = await leftoversOf(this.pool, { key: saved.key, state }, stream.source).catch(
      (error: unknown) => {
        const { message } = SyncError.from(error);
        observer.log(
          'warn',
          `Workflows of earlier runs could not be listed, and end by themselves. ${message}`,
        );
        return [];
      },
    );
    for (const execution of found) this.open.set(execution.id, execution);
    const orphans = found.filter(({ id }) => !executionIds.includes(executionIdIn(id)));
    if (orphans.length === 0) return;
    observer.log('info', `Stopping ${pluralize(orphans.length, 'task')} of an earlier run.`, {
      stream: label,
    });
    await Promise.all(orphans.map((execution) => this.withdraw(execution)));
  }

  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    return this.active.with(task, () =>
      'range' in task.input ? this.runOnWorker(task, link, stop) : this.runHere(task, link, stop),
    );
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map((execution) => this.withdraw(execution)));
    if (this.open.size > 0) {
      const tasks = pluralize(this.open.size, 'task');
      this.context.observer.log(
        'warn',
        `Temporal could not be told to stop ${tasks}. The next run attaches.`,
      );
    }
    await this.local.close();
    await this.pool.close();
  }

  /** It gets the same share of the speed limit as a task on a worker. */
  private runHere(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    const throttle: TaskLink['throttle'] = (records, bytes) =>
      link.throttle(records * this.active.parts, bytes * this.active.parts);
    return this.local.run(task, { ...link, throttle }, stop);
  }

  private async runOnWorker(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (stop.aborted) return false;
    const { active, pool, context } = this;
    const execution = new Execution(pool, workflowIdOf(task));
    this.open.set(execution.id, execution);
    const given = { job: context.job, active, timeout: pool.server.timeout, task, link, execution };
    const attempt = (await this.start(given, false)) ?? (await this.takeOver(given));
    if (typeof attempt === 'boolean') {
      this.open.delete(execution.id);
      return attempt;
    }
    const ending = await attempt.watch(stop);
    this.open.delete(execution.id);
    return attempt.conclude(ending);
  }

  /** Undefined if the workflow's id is taken. */
  private async start(given: AttemptContext, again: boolean): Promise<Attempt | undefined> {
    const { job, task, execution, timeout } = given;
    // Tasks that are sent out together count each other.
    await new Promise(setImmediate);
    const { parts } = this.active;
    const expected = Math.round(this.expected / Math.max(1, this.pool.workers));
    const { parcel, letters } = pack({ ...orderFor(task, job, parts), session: this.session, expected });
    const start = { version: VERSION, timeout, parts, order: parcel };
    if (!(await execution.start(start, memoFor(task, job), again))) return undefined;
    for (const each of letters) await execution.post(each);
    return new Attempt(given, task.generation, parts);
  }

  /** Goes on with the workflow that has the task's id, or else replaces it. A boolean is the task's outcome. */
  private async takeOver(given: AttemptContext): Promise<Attempt | boolean> {
    const { job, task, execution } = given;
    const { memo, isOpen } = await execution.look();
    if (continues(memo, memoFor(task, job), ackOffsetOf(task))) {
      const attempt = new Attempt(given, memo.generation!);
      const outcome = isOpen ? attempt : await attempt.collect();
      if (outcome !== undefined) {
        this.context.observer.log('info', `Attached to the workflow ${execution.id}.`);
        return outcome;
      }
    } else if (isOpen) await execution.withdraw();

    const attempt = await this.start(given, true);
    if (!attempt)
      throw new SyncError('transient', `Another process has started the workflow ${execution.id}.`);
    return attempt;
  }

  private async withdraw(execution: Execution): Promise<void> {
    await execution.withdraw();
    this.open.delete(execution.id);
  }
}
