import { MessageChannel, Worker } from 'node:worker_threads';
import type { Variables } from '../../../job/variables.js';
import { SyncError } from '../../../plugin/errors.js';
import type { Task, TaskLink, TaskRunner } from '../../task/protocol.js';
import { type Call, fromPlain, type FromWorker, type Start, toPlain, type ToWorker } from './messages.js';

function answer({ method, args }: Call, link: TaskLink): Promise<unknown> {
  return (link[method] as (...given: unknown[]) => Promise<unknown>)(...args);
}

/** One worker thread. If it dies, its tasks fail as in an outage, and the next task starts a new one. */
export class Thread implements TaskRunner {
  private worker: Worker | undefined;
  private lastFault = 'it was ended';

  constructor(private readonly variables: Variables) {}

  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean> {
    if (stop.aborted) return Promise.resolve(false);
    const worker = (this.worker ??= this.start());
    const { port1: port, port2: remote } = new MessageChannel();
    const send = (message: ToWorker): void => {
      port.postMessage(message);
    };
    const sendStop = (): void => {
      send({ type: 'stop' });
    };
    stop.addEventListener('abort', sendStop);

    return new Promise<boolean>((resolve, reject) => {
      port.on('message', (message: FromWorker) => {
        if (message.type === 'report') link.report(message.report);
        else if (message.type === 'call') {
          answer(message.call, link).then(
            (value) => {
              send({ type: 'answer', id: message.id, value });
            },
            (error: unknown) => {
              send({ type: 'answer', id: message.id, error: toPlain(error) });
            },
          );
        } else if (message.error) reject(fromPlain(message.error));
        else resolve(message.done === true);
      });
      // The port closes when its thread dies, after the messages that it had sent.
      port.on('close', () => {
        reject(new SyncError('transient', `A worker thread died: ${this.lastFault}.`));
      });
      worker.postMessage({ task, port: remote } satisfies Start, [remote]);
    }).finally(() => {
      stop.removeEventListener('abort', sendStop);
      port.close();
    });
  }

  async close(): Promise<void> {
    await this.worker?.terminate();
  }

  private start(): Worker {
    const worker = new Worker(new URL('worker.js', import.meta.url), { workerData: { ...this.variables } });
    worker.on('error', (error) => (this.lastFault = error.message));
    worker.on('exit', () => (this.worker = undefined));
    return worker;
  }
}
