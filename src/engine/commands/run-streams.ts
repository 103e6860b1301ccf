// The part of a writing command between taking the job's lock and recording its result.
import type { Coordinator } from '../run/coordinator.js';
import { runGroups, type StreamWork } from '../run/streams.js';
import { recordSuccesses } from '../run/successes.js';
import { emptyRunResult, inOrder, outcomeOf, type StreamResult } from '../runtime/result.js';
import { isDryRun } from './dry-run.js';
import { historyEntry } from './history.js';
import type { Session } from './session.js';

type Streams = Pick<Session, 'labels' | 'groups' | 'copyKeeper'>;

async function runOnce(
  coordinator: Coordinator,
  session: Streams,
  work: StreamWork,
): Promise<StreamResult[]> {
  const { options } = coordinator.context;
  if (options.follow && !isDryRun(coordinator.context))
    return (await import('../follow/follow.js')).follow(coordinator, session, work);
  const streams = inOrder(await runGroups(coordinator, session.groups, work), session.labels);
  await recordSuccesses(coordinator, session.labels, streams);
  return streams;
}

/**
 * Does `work` from the newest state, while no other host runs the job. When it ends, other hosts are free to run the
 * job. `work` may be stopped and called again, if one of them gets in between.
 */
export async function runAlone<Result>(
  coordinator: Coordinator,
  copyKeeper: Session['copyKeeper'],
  work: (coordinator: Coordinator) => Promise<Result>,
  isSuccess: (result: Result) => boolean,
): Promise<Result> {
  const { context, stateManager, executor } = coordinator;
  const run = (stop: AbortSignal): Promise<Result> => work({ ...coordinator, context: { ...context, stop } });
  let hasSucceeded = false;
  try {
    if (!copyKeeper) await stateManager.noteNoCopy();
    const result = await (copyKeeper?.runAlone(context.stop, run) ?? run(context.stop));
    hasSucceeded = isSuccess(result);
    return result;
  } catch (error) {
    // A run that has given way to another host is in the history already, and must not look as if it had died.
    const outcome = outcomeOf(error, context.stop, context.job.redact);
    if (outcome.errorKind === 'busy' || outcome.status === 'interrupted')
      await stateManager.recordRunEnd(historyEntry({ ...emptyRunResult(context.job.name), ...outcome }));
    throw error;
  } finally {
    await executor.close();
    await copyKeeper?.close({ hasSucceeded });
  }
}

/** Runs the streams. When it ends, no task is running any more. */
export function runStreams(
  coordinator: Coordinator,
  session: Streams,
  work: StreamWork,
): Promise<StreamResult[]> {
  return runAlone(
    coordinator,
    session.copyKeeper,
    (alone) => runOnce(alone, session, work),
    (streams) => streams.every(({ status }) => status === 'succeeded'),
  );
}
