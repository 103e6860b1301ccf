import type { Observer } from '../../engine/runtime/context.js';
import { SyncError } from '../../plugin/errors.js';
import type { WorkerPool } from './worker-pool.js';

const POLL = 500;
const POLLS_PER_SECOND = 100;
const FIRST_NOTICE = 5000;
const LATER_NOTICE = 60_000;

/** The tasks that a coordinator has out at one time. */
export class ActiveTasks {
  /** For each, whether it is known to wait for a worker. */
  private readonly tasks = new Map<object, boolean>();
  private noticeAt = 0;

  constructor(
    private readonly pool: WorkerPool,
    private readonly observer: Observer,
  ) {}

  /** How many share the job's speed limit. */
  get parts(): number {
    return Math.max(1, [...this.tasks.values()].filter((waits) => !waits).length);
  }

  /** Milliseconds between two looks at one workflow. */
  get pollInterval(): number {
    return Math.max(POLL, (this.tasks.size * 1000) / POLLS_PER_SECOND);
  }

  async with<Result>(task: object, work: () => Promise<Result>): Promise<Result> {
    this.tasks.set(task, false);
    this.noticeAt = performance.now() + FIRST_NOTICE;
    try {
      return await work();
    } finally {
      this.tasks.delete(task);
    }
  }

  /** Warns while no task has a worker, and throws once the queue has none. */
  saw(task: object, isRunning: boolean): void {
    const now = performance.now();
    this.tasks.set(task, !isRunning);
    if (isRunning) this.noticeAt = now + FIRST_NOTICE;
    if (now < this.noticeAt) return;
    const { workers, absence, server } = this.pool;
    if (workers === 0) throw new SyncError('transient', absence.message, absence);
    this.noticeAt = now + LATER_NOTICE;
    this.observer.log(
      'warn',
      `No worker takes tasks from the queue ${server.taskQueue}: all are busy or gone.`,
    );
  }
}
