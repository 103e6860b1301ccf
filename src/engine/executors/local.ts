import pLimit from 'p-limit';
import { withoutExecutionIds } from '../../state/rules/restore.js';
import type { Context } from '../runtime/context.js';
import type { Executor, ExecutorProvider } from './executor.js';
import { ThreadPool } from './threads/thread-pool.js';

/** Runs tasks in this process: in the coordinator's thread, and in worker threads if there is enough work. */
export function createLocalExecutor({ job, plugins }: Pick<Context, 'job' | 'plugins'>): Executor {
  const threads = new ThreadPool(job, plugins);
  return {
    slots: pLimit(job.channels),
    channels: (pipeline) => pipeline.channels,
    taskLimit: (pipeline) => pipeline.channels,
    expect: threads.expect.bind(threads),
    prepareStream: ({ state }) => Promise.resolve(withoutExecutionIds(state)),
    waitUntilReady: () => Promise.resolve(),
    newExecutionId: () => undefined,
    run: (task, link, stop) => threads.run(task, link, stop),
    close: () => threads.close(),
  };
}

export const LOCAL_EXECUTOR: ExecutorProvider = {
  open: (context) => Promise.resolve(createLocalExecutor(context)),
};
