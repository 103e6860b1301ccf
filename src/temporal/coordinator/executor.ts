import { randomUUID } from 'node:crypto';
import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import type { Context } from '../../engine/runtime/context.js';
import type { Inspection } from '../../engine/inspect/inspect.js';
import type { Executor, Task, TaskLink } from '../../engine/task/protocol.js';
import { ActiveTasks } from './active-tasks.js';
import { Attempt, type AttemptContext } from './attempt.js';
import { Execution } from './execution.js';
import type { WorkerPool } from './worker-pool.js';
import { leftoversOf } from './orphans.js';
import { ticketIn, workflowIdOf } from '../names.js';
import { continues, memoFor, orderFor, receiptOf } from './task-request.js';
import { pack } from '../chunked-payload.js';
import { VERSION } from '../server.js';

/**
 * Runs each slice as a workflow of its own, so that no history grows with the number of tasks. Other tasks stay
 * here: they are made of keys or documents, or are the one task of a change stream.
 */
export class TemporalExecutor implements Executor {
  private readonly session = randomUUID();
  private readonly active: ActiveTasks;
  /** The workflows that may be open. */
  private readonly open = new Map<string, Execution>();
  /** For each stream, the tickets that it was last enlisted with. */
  private readonly enlisted = new Map<string, string>();
  private expected = 0;

  constructor(
    private readonly fleet: WorkerPool,
    private readonly context: Context,
    private readonly local: Executor,
  ) {
    this.active = new ActiveTasks(fleet, context.observer);
  }

  expect(documents: number): void {
    this.expected += documents;
  }

  /** Waits for workers, and stops those that a dead coordinator left at a plan which the stream no longer has. */
  async enlist({ label, saved, state, stream }: Inspection): Promise<void> {
    const { options, observer } = this.context;
    const tickets = state.plans.flatMap(({ ticket }) => ticket ?? []);
    if (this.enlisted.get(label) === tickets.join()) return;
    await this.fleet.awaitWorkers(this.context);
    this.enlisted.set(label, tickets.join());
    if (options.dryRun) return;

    const found = await leftoversOf(this.fleet, { key: saved.key, state }, stream.source).catch(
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
    const orphans = found.filter(({ id }) => !tickets.includes(ticketIn(id)));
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

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map((execution) => this.withdraw(execution)));
    if (this.open.size > 0) {
      const tasks = pluralize(this.open.size, 'task');
      this.context.observer.log(
        'warn',
        `Temporal could not be told to stop ${tasks}. The next run attaches.`,
      );
    }
    await this.local.close();
  }

  /** It gets the same share of the speed limit as a task on a worker. */
  private runHere(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    const admit: TaskLink['admit'] = (records, bytes) =>
      link.admit(records * this.active.parts, bytes * this.active.parts);
    return this.local.run(task, { ...link, admit }, stop);
  }

  private async runOnWorker(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (stop.aborted) return false;
    const { active, fleet, context } = this;
    const execution = new Execution(fleet, workflowIdOf(task));
    this.open.set(execution.id, execution);
    const given = { job: context.job, active, timeout: fleet.server.timeout, task, link, execution };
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
    const expected = Math.round(this.expected / Math.max(1, this.fleet.workers));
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
    if (continues(memo, memoFor(task, job), receiptOf(task))) {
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
