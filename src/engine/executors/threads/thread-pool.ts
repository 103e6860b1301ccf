import { availableParallelism } from 'node:os';
import { MessageChannel, Worker } from 'node:worker_threads';
import type { Job } from '../../../job/job.js';
import type { Variables } from '../../../job/variables.js';
import { SyncError } from '../../../plugin/errors.js';
import { fromPlain, toPlain } from '../../runtime/plain-error.js';
import type { Plugins } from '../../runtime/plugin-instances.js';
import type { Task, TaskLink, TaskRunner } from '../../task/protocol.js';
import { runTask } from '../../task/run-task.js';
import type { CallAnswer, FromWorker, StartTask, ToWorker } from './messages.js';

/** A thread costs about half a second of CPU to start, which is not worth it for fewer documents than this. */
const DOCUMENTS_PER_THREAD = 500_000;

/** Gives each task to whichever thread has the fewest, the coordinator's own included. */
export class ThreadPool implements TaskRunner {
  private readonly threads: { runner: TaskRunner; tasks: number }[];
  private expected = 0;

  constructor(
    private readonly job: Pick<Job, 'threads' | 'variables'>,
    plugins: Plugins,
  ) {
    const inline: TaskRunner = {
      run: (task, link, stop) => runTask(task, plugins, link, stop),
      close: () => Promise.resolve(),
    };
    // With `threads` set, the coordinator's thread runs no task.
    this.threads = job.threads ? [] : [{ runner: inline, tasks: 0 }];
  }

  /** Announces documents that are about to be read. Their number decides how many threads are started. */
  expect(documents: number): void {
    this.expected += documents;
  }

  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    const { job, threads } = this;
    // One CPU is left for the kernel's side of the sockets, and for servers on the same machine.
    const limit =
      job.threads ?? Math.min(availableParallelism() - 1, Math.floor(this.expected / DOCUMENTS_PER_THREAD));
    if (threads.length < limit && threads.every(({ tasks }) => tasks > 0))
      threads.push({ runner: new WorkerThread(job.variables), tasks: 0 });
    const thread = threads.reduce((best, each) => (each.tasks < best.tasks ? each : best));
    thread.tasks++;
    return thread.runner.run(task, link, stop).finally(() => thread.tasks--);
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map(({ runner }) => runner.close()));
  }
}

/** If the thread dies, its tasks fail as in an outage, and the next task starts a new thread. */
class WorkerThread implements TaskRunner {
  private worker: Worker | undefined;
  private lastError = 'it was ended';

  constructor(private readonly variables: Variables) {}

  async run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (stop.aborted) return false;
    const worker = (this.worker ??= this.start());
    const { port1: port, port2: remote } = new MessageChannel();
    const send: (message: ToWorker) => void = port.postMessage.bind(port);
    const sendStop = (): void => {
      send({ type: 'stop' });
    };
    stop.addEventListener('abort', sendStop);

    return new Promise<boolean>((resolve, reject) => {
      port.on('message', (message: FromWorker) => {
        if (message.type === 'report') link.report(message.report);
        else if (message.type === 'call') void answerCall(message, link).then(send);
        else if (message.error) reject(fromPlain(message.error));
        else resolve(message.done === true);
      });
      // The port closes when its thread dies, after the messages that the thread had sent.
      port.on('close', () => {
        reject(new SyncError('transient', `A worker thread died: ${this.lastError}.`));
      });
      worker.postMessage({ task, port: remote } satisfies StartTask, [remote]);
    }).finally(() => {
      stop.removeEventListener('abort', sendStop);
      port.close();
    });
  }

  async close(): Promise<void> {
    await this.worker?.terminate();
  }

  private start(): Worker {
    return new Worker(new URL('worker.js', import.meta.url), { workerData: { ...this.variables } })
      .on('error', (error) => (this.lastError = error.message))
      .on('exit', () => (this.worker = undefined));
  }
}

function answerCall(
  { id, method, args }: FromWorker & { type: 'call' },
  link: TaskLink,
): Promise<CallAnswer> {
  return (link[method] as (...given: unknown[]) => Promise<unknown>)(...args).then(
    (value) => ({ type: 'answer', id, value }),
    (error: unknown) => ({ type: 'answer', id, error: toPlain(error) }),
  );
}
