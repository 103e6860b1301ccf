// The new tables are loaded by a second job, which is made here from the real one. It has a lock and a state of its own,
// so the real job goes on beside it. The rest of the engine does not know that it is loading a rebuild.
import { upstream } from '../../job/graph/topology.js';
import type { Job } from '../../job/job.js';
import { rebuildJobName } from '../../plugin/state/label.js';
import type { Context } from '../runtime/context.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import { type Feed, writersFeeding } from './plan.js';

/** Each stream has only the writers of `feeds`. */
function rebuildJob(job: Job, feeds: readonly Feed[]): Job {
  return {
    ...job,
    name: rebuildJobName(job.name),
    hooks: [],
    state: { ...job.state, copy: false },
    async pipeline(label) {
      const pipeline = await job.pipeline(label);
      return {
        ...pipeline,
        flow: upstream(pipeline.flow, writersFeeding(feeds, label)),
        // A rebuild may be continued long after it was stopped.
        incremental: pipeline.incremental && { ...pipeline.incremental, onLostHistory: 'reload' },
      };
    },
  };
}

/** Writers whose destinations are the new tables. */
function rebuildPlugins(plugins: Plugins): Plugins {
  return {
    reader: (spec) => plugins.reader(spec),
    transform: (spec) => plugins.transform(spec),
    async writer(spec) {
      const writer = await plugins.writer(spec);
      return {
        inspect: (request) => writer.inspect({ ...request, isRebuilding: true }),
        open: writer.open.bind(writer),
      };
    },
  };
}

export function rebuildContext(context: Context, feeds: readonly Feed[]): Context {
  return {
    ...context,
    job: rebuildJob(context.job, feeds),
    plugins: rebuildPlugins(context.plugins),
    options: { errorLimit: context.options.errorLimit },
  };
}
