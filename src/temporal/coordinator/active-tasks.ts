import { randomUUID } from 'node:crypto';
import type { Observer } from '../../engine/runtime/context.js';
import type { Task } from '../../engine/task/protocol.js';
import { SyncError } from '../../plugin/errors.js';
import type { WorkerPool } from './worker-pool.js';

const MIN_POLL_INTERVAL = 500;
const POLLS_PER_SECOND = 100;
const FIRST_WARNING_DELAY = 5000;
const LATER_WARNING_DELAY = 60_000;

/** The tasks that a coordinator's run has started and not yet finished. */
export class ActiveTasks {
  /** See `TaskRequest.session`. */
  readonly session = randomUUID();
  /** The documents that the whole run has announced. */
  expected = 0;
  /** For each task, whether it is known to be waiting for a worker. */
  private readonly tasks = new Map<Task, boolean>();
  private warnAt = 0;

  constructor(
    readonly pool: WorkerPool,
    readonly observer: Observer,
  ) {}

  /** How many tasks share the job's speed limit. */
  get parts(): number {
    return Math.max(1, [...this.tasks.values()].filter((isWaiting) => !isWaiting).length);
  }

  /** Milliseconds between two polls of one workflow. */
  get pollInterval(): number {
    return Math.max(MIN_POLL_INTERVAL, (this.tasks.size * 1000) / POLLS_PER_SECOND);
  }

  /** Counts `task` as active while `work` runs. */
  track<Result>(task: Task, work: () => Promise<Result>): Promise<Result> {
    this.tasks.set(task, false);
    this.warnAt = performance.now() + FIRST_WARNING_DELAY;
    return work().finally(() => this.tasks.delete(task));
  }

  /** Records whether a worker has the task. Warns while no task has a worker, and throws once the queue has no worker. */
  recordPoll(task: Task, isRunning: boolean): void {
    const now = performance.now();
    this.tasks.set(task, !isRunning);
    if (isRunning) this.warnAt = now + FIRST_WARNING_DELAY;
    if (now < this.warnAt) return;
    const { workers, noWorkers, server } = this.pool;
    if (workers === 0) throw new SyncError('transient', noWorkers.message, noWorkers);
    this.warnAt = now + LATER_WARNING_DELAY;
    const message = `No worker takes tasks from the queue ${server.taskQueue}: all are busy or gone.`;
    this.observer.log('warn', message);
  }
}
