// A dry run is an ordinary run whose parts are replaced here with ones that change nothing. The rest of the engine does
// not know that it is one.
import type { Lease, StateReader, StateWriter } from '../../plugin/state/store.js';
import { updateDestinations } from '../../state/rules/destinations.js';
import { withoutExecutionIds } from '../../state/rules/restore.js';
import { inMemoryJobValues } from '../../state/store/job-values.js';
import type { Executor } from '../executors/executor.js';
import type { Inspection } from '../inspect/inspection.js';
import { load, warnOfRejects } from '../load/synchronize.js';
import type { LoadStep } from '../run/load-step.js';
import type { StreamWork } from '../run/streams.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import type { Invocation, Session } from './session.js';

export function isDryRun({ job, options }: Pick<Invocation, 'job' | 'options'>): boolean {
  return options.dryRun === true || job.dryRun;
}

export function withoutHooks(invocation: Invocation): Invocation {
  return {
    ...invocation,
    job: { ...invocation.job, hooks: [] },
    options: { ...invocation.options, dryRun: true },
  };
}

export function withoutChanges(session: Session): Session {
  const { context, executor, groups } = session;
  return {
    ...session,
    context: { ...context, plugins: readOnlyPlugins(context.plugins) },
    stateWriter: discardingStateWriter(context.store),
    executor: dryRunExecutor(executor),
    groups: groups.map((group) => ({ ...group, step: dryRunStep(group.step) })),
  };
}

/** The work of a dry `sync run`. It compares no keys, since the destinations do not have the rows that it has sent. */
export const dryLoad: StreamWork = async (run, request) => {
  await load(run, request);
  warnOfRejects(run);
};

/** Writers that plan their tables and changes, and make none. */
export function readOnlyPlugins(plugins: Plugins): Plugins {
  return {
    reader: (spec) => plugins.reader(spec),
    transform: (spec) => plugins.transform(spec),
    async writer(spec) {
      const writer = await plugins.writer(spec);
      return {
        connect: writer.connect?.bind(writer),
        inspect: (request) => writer.inspect({ ...request, dryRun: true }),
        // The checks read the copies of other jobs. Only a `CopyKeeper` writes there, and a dry run has none.
        stateTable: writer.stateTable?.bind(writer),
        open: writer.open.bind(writer),
      };
    },
  };
}

/** It takes no lock and saves nothing, so a dry run can go on beside a real run. */
function discardingStateWriter(store: StateReader): StateWriter {
  const lease: Lease = {
    holder: { pid: 0, host: '', since: 0 },
    commit: (commits) => Promise.resolve(commits.map(() => 0)),
    nextGeneration: (_, floor) => Promise.resolve(floor),
    remove: () => Promise.resolve(),
    dismiss: () => Promise.resolve(0),
    transaction: (work) => work(),
    startRun: () => Promise.resolve(null),
    finishRun: () => Promise.resolve(),
    release: () => Promise.resolve(),
  };
  return { ...inMemoryJobValues(store), lock: () => Promise.resolve(lease) };
}

/** It marks every task as dry, which tells its sinks to encode the rows and store none. */
function dryRunExecutor(executor: Executor): Executor {
  return {
    slots: executor.slots,
    channels: executor.channels.bind(executor),
    taskLimit: executor.taskLimit.bind(executor),
    expect: executor.expect.bind(executor),
    newExecutionId: executor.newExecutionId.bind(executor),
    close: executor.close.bind(executor),
    waitUntilReady: executor.waitUntilReady.bind(executor),
    // A dry run must neither attach to the tasks of a real run, nor stop them.
    prepareStream: ({ state }) => executor.waitUntilReady().then(() => withoutExecutionIds(state)),
    run: (task, link, stop) => executor.run({ ...task, run: { ...task.run, dryRun: true } }, link, stop),
  };
}

/** It makes the checks of `step`, and runs none of its statements. */
function dryRunStep(step: LoadStep): LoadStep {
  return {
    describe: step.describe?.bind(step),
    requireStreams: step.requireStreams?.bind(step),
    begin: async (group) => ((await step.begin?.(group)) ?? group.members).map(withoutRemovals),
  };
}

/** The checks have seen all that the destinations can do. The load gets destinations that remove and record nothing. */
function withoutRemovals(stream: Inspection): Inspection {
  return {
    ...stream,
    // A real run would remove the old rows first, so they must not count against this load.
    state: updateDestinations(
      stream.state,
      ({ purge }) => purge !== undefined && purge.below === undefined && { populated: false },
    ),
    targets: stream.targets.map((target) => ({
      ...target,
      destination: {
        ...target.destination,
        purger: undefined,
        copies: undefined,
        retireOldRows: undefined,
        hidingNote: undefined,
        deletesNote: undefined,
        // No row is stored, so trying a task again cannot double one.
        replayHazard: null,
      },
    })),
  };
}
