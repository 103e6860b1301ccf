import type { Nodes } from './nodes.js';
import { runTask } from './run-task.js';
import type { Executor } from './task.js';

/** Runs tasks in the coordinator's thread, on its connections. */
export function inlineExecutor(nodes: Nodes): Executor {
  return { run: (task, link, stop) => runTask(task, nodes, link, stop), close: () => Promise.resolve() };
}
