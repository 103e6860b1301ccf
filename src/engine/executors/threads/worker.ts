// The entry point of a worker thread. It runs whole tasks, on connections of its own.
import { parentPort, workerData } from 'node:worker_threads';
import type { Variables } from '../../../job/variables.js';
import { PluginInstances } from '../../runtime/plugin-instances.js';
import type { TaskLink } from '../../task/protocol.js';
import { runTask } from '../../task/run-task.js';
import { type Call, fromPlain, type FromWorker, type Start, toPlain, type ToWorker } from './messages.js';

const nodes = new PluginInstances(workerData as Variables);

async function serve({ task, port }: Start): Promise<void> {
  const send = (message: FromWorker): void => {
    port.postMessage(message);
  };
  const stop = new AbortController();
  const waiting = new Map<number, (answer: Extract<ToWorker, { type: 'answer' }>) => void>();
  let calls = 0;
  port.on('message', (message: ToWorker) => {
    if (message.type === 'stop') stop.abort();
    else waiting.get(message.id)?.(message);
  });

  const asking =
    <Answer>(method: Call['method']) =>
    (...args: unknown[]): Promise<Answer> =>
      new Promise((resolve, reject) => {
        const id = calls++;
        waiting.set(id, ({ value, error }) => {
          waiting.delete(id);
          if (error) reject(fromPlain(error));
          else resolve(value as Answer);
        });
        send({ type: 'call', id, call: { method, args } });
      });
  const link: TaskLink = {
    report: (report) => {
      send({ type: 'report', report });
    },
    revise: asking('revise'),
    throttle: asking('throttle'),
    getState: asking('getState'),
    saveState: asking('saveState'),
    compareAndSwap: asking('compareAndSwap'),
  };

  try {
    send({ type: 'end', done: await runTask(task, nodes, link, stop.signal) });
  } catch (error) {
    send({ type: 'end', error: toPlain(error) });
  }
}

parentPort!.on('message', (start: Start) => void serve(start));
