// The entry point of a worker thread. It runs whole tasks, on connections of its own.
import { parentPort, workerData } from 'node:worker_threads';
import type { Variables } from '../../../job/variables.js';
import { fromPlain, toPlain } from '../../runtime/plain-error.js';
import { PluginInstances } from '../../runtime/plugin-instances.js';
import type { TaskLink } from '../../task/protocol.js';
import { runTask } from '../../task/run-task.js';
import type { CallAnswer, FromWorker, LinkMethod, StartTask, ToWorker } from './messages.js';

const plugins = new PluginInstances(workerData as Variables);

async function serve({ task, port }: StartTask): Promise<void> {
  const send: (message: FromWorker) => void = port.postMessage.bind(port);
  const stop = new AbortController();
  const waiting = new Map<number, (answer: CallAnswer) => void>();
  let calls = 0;
  port.on('message', (message: ToWorker) => {
    if (message.type === 'stop') stop.abort();
    else waiting.get(message.id)?.(message);
  });

  const remote =
    <Value>(method: LinkMethod) =>
    async (...args: unknown[]): Promise<Value> => {
      const id = calls++;
      send({ type: 'call', id, method, args });
      const { value, error } = await new Promise<CallAnswer>((resolve) => waiting.set(id, resolve));
      waiting.delete(id);
      if (error) throw fromPlain(error);
      return value as Value;
    };
  const link: TaskLink = {
    report: (report) => {
      send({ type: 'report', report });
    },
    beforeRows: remote('beforeRows'),
    revise: remote('revise'),
    throttle: remote('throttle'),
    getState: remote('getState'),
    saveState: remote('saveState'),
    compareAndSwap: remote('compareAndSwap'),
  };

  try {
    send({ type: 'end', done: await runTask(task, plugins, link, stop.signal) });
  } catch (error) {
    send({ type: 'end', error: toPlain(error) });
  }
}

parentPort!.on('message', (start: StartTask) => void serve(start));
