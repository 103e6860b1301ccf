// Runs a group's preSql and postSql, and keeps its round in state. To the engine a statement is only text.
import { createHash } from 'node:crypto';
import { SyncError } from '../../plugin/errors.js';
import type { StreamCommit } from '../../plugin/state/store.js';
import { truncate } from '../../plugin/helpers/text.js';
import type { ScriptRunner } from '../../plugin/writer.js';
import { changeTo, loadStream } from '../../state/store/revisions.js';
import { forgetRound, joinRound, postSqlBegun, withoutRound } from '../../state/rules/load-cycle.js';
import type { Round, StreamState } from '../../state/schema.js';
import { look, retryPolicy } from '../runtime/context.js';
import type { Coordinator } from '../run/coordinator.js';
import { type Group, statementsOf } from './groups.js';
import { type Inspection, standingOf } from '../inspect/inspect.js';
import { retrying } from '../runtime/retry.js';

const FIXES = {
  preSql: 'No row was written. The next run begins preSql again.',
  postSql:
    'The rows are committed, and the next run tries this statement again. To go on without it, remove it from the job.',
};

interface Step {
  inspection: Inspection;
  runner: ScriptRunner;
  statement: string;
}

function stepsOf(group: Group, kind: 'preSql' | 'postSql', members: Inspection[]): Step[] {
  const byName = new Map(members.map((each) => [each.label, each]));
  return statementsOf(group, kind, byName.keys()).map(({ stream, writer, statement }) => {
    const inspection = byName.get(stream)!;
    const { destination } = inspection.targets.find(({ node }) => node.name === writer)!;
    return { inspection, runner: destination.scriptRunner!, statement };
  });
}

/** Never retried within a run: after an outage, the statement may be at work still. */
async function execute({ job, observer }: Coordinator, kind: keyof typeof FIXES, step: Step): Promise<void> {
  const shown = truncate(job.redact(step.statement).replace(/\s+/g, ' '), 200);
  observer.log('info', `Running ${kind}: ${shown}`, { stream: step.inspection.label });
  await step.runner.execute(step.statement).catch((thrown: unknown) => {
    const error = SyncError.from(thrown);
    throw new SyncError(error.kind, `${kind} failed at \`${shown}\`. ${error.message}`, {
      fix: FIXES[kind],
      cause: error,
    });
  });
}

/** Changes the newest state of all members in one transaction. Fingerprints stay, since no row is written. */
async function save(
  { store, lease }: Coordinator,
  members: Inspection[],
  change: (newest: StreamState, member: Inspection) => StreamState,
  keepsFingerprints: (member: Inspection) => boolean = () => true,
): Promise<number[]> {
  const changes = members.map(async (member): Promise<StreamCommit> => {
    const newest = await loadStream(store, member.saved.key);
    const fingerprints = keepsFingerprints(member) ? await store.fingerprints(newest.key) : undefined;
    return { ...changeTo(newest, 'progress', change(newest.state, member)), fingerprints };
  });
  return lease.commit(await Promise.all(changes));
}

/** Until `openRound` has been saved nothing is written, so a run that dies here leaves it safe to begin again. */
export async function runPreSql(
  coordinator: Coordinator,
  group: Group,
  members: Inspection[],
): Promise<void> {
  await save(coordinator, members, (state, member) => forgetRound({ ...standingOf(member), state }));
  for (const { pipeline, label, targets } of members)
    for (const { destination } of targets)
      await retrying(retryPolicy(coordinator, pipeline.retry, label), async () =>
        destination.scriptRunner?.prepare(),
      );
  for (const step of stepsOf(group, 'preSql', members)) {
    coordinator.stop.throwIfAborted();
    await execute(coordinator, 'preSql', step);
  }
}

/** Saves that preSql is done and postSql is owed. Returns the members as they then are. */
export async function openRound(coordinator: Coordinator, members: Inspection[]): Promise<Inspection[]> {
  const heads = await save(
    coordinator,
    members,
    (_, { state }) => joinRound(state),
    ({ keepsFingerprints }) => keepsFingerprints,
  );
  return members.map((each, index) => ({
    ...each,
    state: joinRound(each.state),
    saved: { ...each.saved, head: heads[index]! },
  }));
}

/**
 * Runs what is left of postSql, and ends the round. Each statement is saved as done, since a swap that ran twice
 * would swap back. One whose answer was lost runs again, unless the table has become another since it was sent.
 */
export async function runPostSql(
  coordinator: Coordinator,
  group: Group,
  members: Inspection[],
): Promise<void> {
  const { job, stop } = coordinator;
  const before = members.map(({ state }) => state).find(postSqlBegun)?.round;
  const done = [...(before?.done ?? [])];
  const record = (trying?: Round['trying']): Promise<unknown> =>
    save(coordinator, members, (state) => ({ ...state, round: { copied: true, done, trying } }));

  const steps = stepsOf(group, 'postSql', members);
  for (const [index, step] of steps.entries()) {
    // By its text, so that the list can be corrected between runs.
    const repeats = steps.slice(0, index).filter(({ statement }) => statement === step.statement).length;
    const id = createHash('sha256')
      .update(`${repeats} ${job.redact(step.statement)}`)
      .digest('hex')
      .slice(0, 16);
    if (done.includes(id)) continue;

    stop.throwIfAborted();
    const { pipeline, label } = step.inspection;
    const instance = await look(retryPolicy(coordinator, pipeline.retry, label), () =>
      step.runner.instance(),
    );
    if (before?.trying?.id !== id || before.trying.instance === instance) {
      await record({ id, instance });
      await execute(coordinator, 'postSql', step).catch(async (error: unknown) => {
        if (SyncError.from(error).kind !== 'transient') await record();
        throw error;
      });
    }
    done.push(id);
    await record();
  }
  await save(coordinator, members, withoutRound);
}
