import { ThreadPool } from '../../engine/executors/threads/thread-pool.js';
import { PluginInstances } from '../../engine/runtime/plugin-instances.js';
import type { Task, TaskLink } from '../../engine/task/protocol.js';
import type { Redact } from '../../job/secrets/redact.js';
import type { Variables } from '../../job/variables.js';
import { SyncError } from '../../plugin/errors.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import type { Order } from '../protocol.js';
import { redactorFor } from '../secrets.js';
import { disagreeing, nodesOf } from '../variable-digests.js';
import { expectSameData } from './preflight.js';

/** Milliseconds that connections and threads are kept for the run's next task. */
const IDLE_LIMIT = 30_000;

/** What a worker keeps between the tasks of one run. */
class Session {
  tasks = 0;
  idle: NodeJS.Timeout | undefined;
  private readonly nodes: PluginInstances;
  private readonly executor: ThreadPool;
  private readonly checked = new Map<string, Promise<void>>();
  private expected = 0;

  constructor(
    private readonly variables: Variables,
    threads: Order['threads'],
  ) {
    this.nodes = new PluginInstances(variables);
    this.executor = new ThreadPool({ variables, threads }, this.nodes);
  }

  redactorFor(task: Task): Promise<Redact> {
    return redactorFor(nodesOf(task), this.variables);
  }

  async run({ task, variables, expected }: Order, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    const differing = disagreeing(variables, this.variables);
    if (differing.length > 0)
      throw SyncError.refused(
        `It does not have the coordinator's value of ${differing.join(', ')}.`,
        'Set it on every worker, or give the coordinator a value that is no secret with -p.',
      );
    await this.check(task);
    this.executor.expect(Math.max(0, expected - this.expected));
    this.expected = Math.max(expected, this.expected);
    return this.executor.run(task, link, stop);
  }

  async close(): Promise<void> {
    clearTimeout(this.idle);
    await this.executor.close();
    await this.nodes.close();
  }

  /** Once for each stream, unless it fails. */
  private check(task: Task): Promise<void> {
    const id = jsonHash([task.run.stream, nodesOf(task), task.environment]);
    const checking = this.checked.get(id) ?? expectSameData(task, this.nodes);
    this.checked.set(id, checking);
    checking.catch(() => this.checked.delete(id));
    return checking;
  }
}

export class Sessions {
  private readonly open = new Map<string, Session>();

  constructor(private readonly variables: Variables) {}

  async with<Result>(order: Order, work: (session: Session) => Promise<Result>): Promise<Result> {
    const { sent } = order.variables;
    const id = jsonHash([order.session, sent]);
    const session = this.open.get(id) ?? new Session({ ...this.variables, ...sent }, order.threads);
    this.open.set(id, session);
    clearTimeout(session.idle);
    session.tasks++;
    try {
      return await work(session);
    } finally {
      if (--session.tasks === 0) {
        session.idle = setTimeout(() => {
          this.open.delete(id);
          // No task waits for this, and connections that fail to close are of no further use either.
          session.close().catch(() => undefined);
        }, IDLE_LIMIT);
      }
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.open.values()].map((session) => session.close()));
  }
}
