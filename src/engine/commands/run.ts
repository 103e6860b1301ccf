// The commands that write. Each takes the job's lock, is entered in its history, and calls its hooks.
import { setMaxListeners } from 'node:events';
import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { StateManager } from '../../state/manager/state-manager.js';
import { withAudit } from '../audit/audit.js';
import { synchronize } from '../load/synchronize.js';
import { type Coordinator, createCoordinator } from '../run/coordinator.js';
import { UNGUARDED } from '../run/copy-keeper.js';
import { callAfterHooks, callBeforeHooks, callSchemaHooks } from '../run/hooks.js';
import { withJobLock } from '../run/lock.js';
import { formatRejects, resendRejects } from '../run/rejects.js';
import type { StreamWork } from '../run/streams.js';
import { formatProblem } from '../runtime/findings.js';
import { emptyRunResult, outcomeOf, type RunResult, startStopwatch, summarize } from '../runtime/result.js';
import { dryLoad, isDryRun, withoutChanges, withoutHooks } from './dry-run.js';
import { followAndGiveWay } from './give-way.js';
import { historyEntry } from './history.js';
import { runStreams } from './run-streams.js';
import { type Invocation, type Session, withSession, withStore } from './session.js';

/** Runs that waited for the lock may have come and gone since a process died. */
const RECENT_RUNS = 10;

/** `sync run`. It never rejects: a failure is in the result. */
export function runJob(invocation: Invocation): Promise<RunResult> {
  if (isDryRun(invocation)) return runOnStreams(invocation, dryLoad);
  const run = (each: Invocation): Promise<RunResult> => runOnStreams(each, withAudit(synchronize));
  return invocation.options.follow ? followAndGiveWay(invocation, run) : run(invocation);
}

/** `sync rejects retry`. It fails if any document is rejected again. */
export function retryRejects(invocation: Invocation): Promise<RunResult> {
  return runOnStreams({ ...invocation, options: { ...invocation.options, byKeyOnly: true } }, async (run) => {
    await resendRejects(run, run.checkpoints.rejects.unresolved);
    const left = run.checkpoints.rejects.unresolved;
    if (left.length === 0) return;
    const message = `${pluralize(left.length, 'document')} rejected again.${formatRejects(run.inspection, left)}`;
    throw new SyncError('permanent', message, {
      fix: 'Correct the documents or the table, or give them up with `sync rejects dismiss`.',
    });
  });
}

/** Does `work` on each of the job's streams, under the job's lock. It never rejects. */
export async function runOnStreams(given: Invocation, work: StreamWork): Promise<RunResult> {
  const dryRun = isDryRun(given);
  const invocation = dryRun ? withoutHooks(given) : given;
  const { job, statePath, observer, stop } = invocation;
  const warnings = job.findings.map((finding) => job.redact(formatProblem(finding)));
  for (const warning of warnings) observer.log('warn', warning);
  const started = { ...emptyRunResult(job.name), state: statePath, warnings, dryRun };
  const seconds = startStopwatch();

  const runLocked = (session: Session): Promise<RunResult> =>
    withJobLock(session.context, session.stateWriter, async (stateManager, cancelled) => {
      const context = { ...session.context, stop: AbortSignal.any([stop, cancelled]) };
      setMaxListeners(0, context.stop);
      const writeGuard = session.copyKeeper ?? UNGUARDED;
      const coordinator = createCoordinator(
        { ...session, context, stateManager, writeGuard },
        started.startedAt,
      );
      const streams = await runStreams(coordinator, session, work);
      const begun = { ...started, warnings: [...warnings, ...(session.copyKeeper?.warnings ?? [])] };
      const result = { ...summarize(begun, streams, coordinator.throttle.isActive), seconds: seconds() };
      result.cancelled = result.status === 'interrupted' && cancelled.aborted;
      return finishRun(invocation, coordinator, result);
    });

  try {
    await callBeforeHooks(invocation, 'beforeCheck', started.startedAt);
    return await withSession(invocation, { writes: !dryRun }, (session) => {
      const { options, onLockRequest } = invocation;
      const run = (): Promise<RunResult> => runLocked(session);
      if (dryRun) return runLocked(withoutChanges(session));
      if (onLockRequest) return session.lockRequests.whileListening(stop, onLockRequest, run);
      return options.asksForLock ? session.lockRequests.whileAsking(run) : run();
    });
  } catch (error) {
    return reportFailure(invocation, {
      ...started,
      ...outcomeOf(error, stop, job.redact),
      seconds: seconds(),
    });
  }
}

/** Enters a run's result in the history, and calls its after hooks. */
async function finishRun(
  invocation: Invocation,
  coordinator: Pick<Coordinator, 'stateManager' | 'recordStart'>,
  result: RunResult,
): Promise<RunResult> {
  const { stateManager } = coordinator;
  const record = (ended: RunResult): Promise<void> => stateManager.recordRunEnd(historyEntry(ended));
  try {
    if (result.errorKind !== 'refused') await coordinator.recordStart();
    if (stateManager.runId !== null && invocation.options.stream === undefined)
      await stateManager.saveStreamList(result.streams.map(({ stream }) => stream));
    await record(result);
  } catch (error) {
    // If a stream has failed, it has already reported this error of the state file.
    if (result.status !== 'failed') Object.assign(result, outcomeOf(error, undefined, invocation.job.redact));
  }
  return callHooksAndRecord(invocation, { ...result, run: stateManager.runId }, record);
}

/**
 * Ends a run that failed outside the lock, or in a process that is gone. The run is entered in the history, where the
 * person on call looks, and its `afterFailure` hooks are called. This never rejects.
 */
export async function reportFailure(invocation: Invocation, result: RunResult): Promise<RunResult> {
  if (result.status !== 'failed' || result.errorKind === 'busy' || invocation.options.dryRun) return result;
  const record = async (ended: RunResult): Promise<number | null> =>
    ended.errorKind === 'refused' ? null : recordFailedRun(invocation, ended);
  // The failure in the result is the one to report, whatever is wrong with the state file.
  return callHooksAndRecord(invocation, { ...result, run: await record(result).catch(() => null) }, record);
}

/** The run is in the history before this, so a kill during a hook leaves the history true. Hooks can only add warnings. */
async function callHooksAndRecord(
  invocation: Invocation,
  result: RunResult,
  record: (result: RunResult) => Promise<unknown>,
): Promise<RunResult> {
  // With `--follow`, each schema change was told to its hooks as it happened.
  const warnings = invocation.options.follow ? [] : await callSchemaHooks(invocation, result);
  warnings.push(...(await callAfterHooks(invocation, result)));
  if (warnings.length === 0) return result;
  // These warnings go first, because the history keeps only the first few.
  const warned = { ...result, warnings: [...warnings, ...result.warnings] };
  await record(warned).catch(() => undefined);
  return warned;
}

/** Records nothing for a job that the state file does not know. Returns the run's number. */
function recordFailedRun({ job, statePath }: Invocation, result: RunResult): Promise<number | null> {
  return withStore(statePath, { create: false }, async (store) => {
    if (!(await store.jobs()).includes(job.name)) return null;
    const stateManager = await StateManager.lock(store, store, job.name, job.state.lockTimeout);
    try {
      const startedAt = Date.parse(result.startedAt);
      // A record that was left open since this run began is the run's own, from its process that died.
      const recent = await store.runs(job.name, RECENT_RUNS);
      const known =
        result.run ?? recent.findLast((each) => each.summary === null && each.startedAt >= startedAt)?.id;
      if (known === undefined) await stateManager.recordRunStart(startedAt);
      await stateManager.recordRunEnd(historyEntry(result), known);
      return known ?? stateManager.runId;
    } finally {
      await stateManager.release();
    }
  });
}
