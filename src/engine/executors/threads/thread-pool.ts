import { availableParallelism } from 'node:os';
import type { Job } from '../../../job/job.js';
import type { Plugins } from '../../runtime/plugin-instances.js';
import type { Task, TaskLink, TaskRunner } from '../../task/protocol.js';
import { runTask } from '../../task/run-task.js';
import { Thread } from './thread.js';

/** A thread costs about half a second of CPU to start, which fewer documents than this do not repay. */
const DOCUMENTS_PER_THREAD = 500_000;

/** Gives each task to whichever thread has the fewest, the coordinator's own included. */
export class ThreadPool implements TaskRunner {
  private readonly threads: { runner: TaskRunner; tasks: number }[];
  private expected = 0;

  constructor(
    private readonly job: Pick<Job, 'threads' | 'variables'>,
    plugins: Plugins,
  ) {
    // With `threads` set, the coordinator's thread runs no task.
    const inline: TaskRunner = {
      run: (task, link, stop) => runTask(task, plugins, link, stop),
      close: () => Promise.resolve(),
    };
    this.threads = job.threads ? [] : [{ runner: inline, tasks: 0 }];
  }

  /** Announces work, by which the number of threads is chosen. */
  expect(documents: number): void {
    this.expected += documents;
  }

  async run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (this.threads.every((thread) => thread.tasks > 0) && this.threads.length < this.limit) {
      this.threads.push({ runner: new Thread(this.job.variables), tasks: 0 });
    }
    const thread = this.threads.reduce((best, each) => (each.tasks < best.tasks ? each : best));
    thread.tasks++;
    try {
      return await thread.runner.run(task, link, stop);
    } finally {
      thread.tasks--;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.runner.close()));
  }

  /** One CPU is left for the kernel's side of the sockets, and for servers on the same machine. */
  private get limit(): number {
    return (
      this.job.threads ??
      Math.min(availableParallelism() - 1, Math.floor(this.expected / DOCUMENTS_PER_THREAD))
    );
  }
}
