import type { PluginInstances } from '../runtime/plugin-instances.js';
import { runTask } from '../task/run-task.js';
import type { Executor } from '../task/protocol.js';

/** Runs tasks in the coordinator's thread, on its connections. */
export function inlineExecutor(nodes: PluginInstances): Executor {
  return { run: (task, link, stop) => runTask(task, nodes, link, stop), close: () => Promise.resolve() };
}
