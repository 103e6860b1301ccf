import { availableParallelism } from 'node:os';
import type { Job } from '../../../job/job.js';
import { inlineExecutor } from '../inline.js';
import type { PluginInstances } from '../../runtime/plugin-instances.js';
import type { Executor, Task, TaskLink } from '../../task/protocol.js';
import { Thread } from './thread.js';

/** A thread costs about half a second of CPU to start, which fewer documents than this do not repay. */
const DOCUMENTS_PER_THREAD = 500_000;

/** Gives each task to whichever thread has the fewest, the coordinator's own included. */
export class ThreadExecutor implements Executor {
  private readonly places: { executor: Executor; tasks: number }[];
  private expected = 0;

  constructor(
    private readonly job: Pick<Job, 'threads' | 'variables'>,
    nodes: PluginInstances,
  ) {
    // With `threads` set, the coordinator's thread runs no task.
    this.places = job.threads ? [] : [{ executor: inlineExecutor(nodes), tasks: 0 }];
  }

  /** Announces work, by which the number of threads is chosen. */
  expect(documents: number): void {
    this.expected += documents;
  }

  async run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (this.places.every((place) => place.tasks > 0) && this.places.length < this.limit) {
      this.places.push({ executor: new Thread(this.job.variables), tasks: 0 });
    }
    const place = this.places.reduce((best, each) => (each.tasks < best.tasks ? each : best));
    place.tasks++;
    try {
      return await place.executor.run(task, link, stop);
    } finally {
      place.tasks--;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.places.map((place) => place.executor.close()));
  }

  /** One CPU is left for the kernel's side of the sockets, and for servers on the same machine. */
  private get limit(): number {
    return (
      this.job.threads ??
      Math.min(availableParallelism() - 1, Math.floor(this.expected / DOCUMENTS_PER_THREAD))
    );
  }
}
