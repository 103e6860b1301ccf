import { setMaxListeners } from 'node:events';
import type { Job } from '../../job/job.js';
import { loadStore } from '../../job/plugins/registry.js';
import type { StateStore } from '../../plugin/state/store.js';
import { listStreams } from '../../state/store/stream-list.js';
import { connect } from '../inspect/connect.js';
import type { Context, Observer, RunOptions } from '../runtime/context.js';
import { findGroups } from '../scripts/groups.js';
import { callAfterHooks, callBeforeHooks } from '../run/hooks.js';
import { PluginInstances } from '../runtime/plugin-instances.js';
import {
  emptyRunResult,
  outcomeOf,
  type RunResult,
  formatProblem,
  type StreamResult,
  summarize,
} from '../runtime/result.js';
import { historyEntry } from './history.js';
import type { StreamWork } from '../run/run-stream.js';
import { runStreams } from '../run/run-streams.js';
import { type Coordinator, openCoordinator } from '../run/coordinator.js';
import { openFleet } from '../../temporal/index.js';

/** Runs that waited for the lock may have come and gone since a process died. */
const RECENT_RUNS = 10;

export interface Invocation {
  job: Job;
  /** Where the state is. */
  state: string;
  options: RunOptions;
  observer: Observer;
  stop: AbortSignal;
}

/** Gives a command its connections, and closes them after it. */
export async function withNodes<Result>(
  invocation: Invocation,
  command: (context: Omit<Context, 'store'>) => Promise<Result>,
): Promise<Result> {
  setMaxListeners(0, invocation.stop);
  const nodes = new PluginInstances(invocation.job.variables);
  try {
    return await command({ ...invocation, nodes });
  } finally {
    await nodes.close();
  }
}

/** Likewise, and with its connection to Temporal, if it is to have one. */
export function withNodesAndFleet<Result>(
  invocation: Invocation,
  command: (context: Omit<Context, 'store'>) => Promise<Result>,
): Promise<Result> {
  return withNodes(invocation, async (context) => {
    const fleet = await openFleet(context);
    try {
      return await command({ ...context, fleet });
    } finally {
      await fleet?.close();
    }
  });
}

export async function withStore<Result>(
  location: string,
  options: { create: boolean },
  command: (store: StateStore) => Promise<Result>,
): Promise<Result> {
  const store = await (await loadStore()).open(location, options);
  try {
    return await command(store);
  } finally {
    await store.close();
  }
}

/** Does `work` on each of the job's streams, under its lock. Never rejects: a failure is in the result. */
export async function runJob(given: Invocation, work: StreamWork): Promise<RunResult> {
  const invocation = given.job.dryRun ? { ...given, options: { ...given.options, dryRun: true } } : given;
  const { job, state, options, observer, stop } = invocation;
  const warnings = job.findings.map((finding) => job.redact(formatProblem(finding)));
  for (const warning of warnings) observer.log('warn', warning);
  const started = { ...emptyRunResult(job.name), state, warnings, dryRun: options.dryRun ?? false };
  const start = performance.now();
  const timed = (result: RunResult): RunResult => ({
    ...result,
    seconds: Math.round(performance.now() - start) / 1000,
  });

  try {
    await callBeforeHooks(invocation, 'beforeCheck', started.startedAt);
    return await withNodesAndFleet(invocation, async (context) => {
      // All servers must answer before the state file is so much as created.
      const streams = await connect(context);
      const groups = await findGroups(context, streams);
      return withStore(state, { create: !options.dryRun }, (store) =>
        runLocked(
          { ...context, store },
          async (coordinator) =>
            options.follow && !options.dryRun
              ? (await import('../follow/follow.js')).follow(coordinator, { streams, groups }, work)
              : runStreams(coordinator, streams, groups, work),
          started,
          timed,
        ),
      );
    });
  } catch (error) {
    return reportFailure(invocation, timed({ ...started, ...outcomeOf(error, stop, job.redact) }));
  }
}

/**
 * Ends a run that failed outside the lock, or in a process that is gone: enters it into the history, where the
 * person on call looks, and calls its `afterFailure` hooks. Never rejects.
 */
export async function reportFailure(invocation: Invocation, result: RunResult): Promise<RunResult> {
  if (result.status !== 'failed' || result.errorKind === 'busy' || invocation.options.dryRun) return result;
  const record = async (ended: RunResult): Promise<number | null> =>
    ended.errorKind === 'refused' ? null : recordFailure(invocation, ended);
  // The failure in the result is the one to report, whatever is wrong with the state.
  return conclude(invocation, { ...result, run: await record(result).catch(() => null) }, record);
}

/** Calls the after hooks of a run that is recorded already, so that a kill during them leaves the history true. */
async function conclude(
  invocation: Invocation,
  result: RunResult,
  record: (result: RunResult) => Promise<unknown>,
): Promise<RunResult> {
  const warnings = await callAfterHooks(invocation, result);
  if (warnings.length === 0) return result;
  // First, since the history keeps only so many.
  const warned = { ...result, warnings: [...warnings, ...result.warnings] };
  await record(warned).catch(() => undefined);
  return warned;
}

async function runLocked(
  context: Context,
  run: (coordinator: Coordinator) => Promise<StreamResult[]>,
  started: RunResult,
  timed: (result: RunResult) => RunResult,
): Promise<RunResult> {
  const coordinator = await openCoordinator(context, Date.parse(started.startedAt));
  try {
    const results = await run(coordinator);
    const result = timed(summarize(started, results, coordinator.throttle.isActive));
    result.cancelled = result.status === 'interrupted' && coordinator.cancelled.aborted;
    const record = async (ended: RunResult): Promise<void> => {
      if (coordinator.run !== null) await coordinator.lease.finishRun(coordinator.run, historyEntry(ended));
    };
    try {
      if (result.errorKind !== 'refused') await coordinator.recordStart();
      if (coordinator.run !== null && context.options.stream === undefined)
        await listStreams(
          context.store,
          result.job,
          results.map(({ stream }) => stream),
        );
      await record(result);
    } catch (error) {
      // A failed stream has reported this fault of the state already.
      if (result.status !== 'failed') Object.assign(result, outcomeOf(error, undefined, context.job.redact));
    }
    return await conclude(context, { ...result, run: coordinator.run }, record);
  } finally {
    await coordinator.close();
  }
}

/** For a known job only. A record that a dead process left open since the run began is that run's own. */
function recordFailure({ job, state }: Invocation, result: RunResult): Promise<number | null> {
  return withStore(state, { create: false }, async (store) => {
    if (!(await store.jobs()).includes(job.name)) return null;
    const lease = await store.lock(job.name, job.state.lockTimeout);
    try {
      const startedAt = Date.parse(result.startedAt);
      const recent = await store.runs(job.name, RECENT_RUNS);
      const own = recent.findLast((each) => each.summary === null && each.startedAt >= startedAt);
      const run = result.run ?? own?.id ?? (await lease.startRun(startedAt));
      await lease.finishRun(run, historyEntry(result));
      return run;
    } finally {
      await lease.release();
    }
  });
}
