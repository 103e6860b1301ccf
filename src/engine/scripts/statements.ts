// Runs a group's preSql and postSql, and saves how far they have come. To the engine a statement is only text.
import { SyncError } from '../../plugin/errors.js';
import { shortHash } from '../../plugin/helpers/digest.js';
import { truncate } from '../../plugin/helpers/text.js';
import type { ScriptRunner } from '../../plugin/writer.js';
import {
  type CycleMember,
  hasBegunPostSql,
  joinLoadCycle,
  leaveLoadCycle,
  withoutLoadCycle,
} from '../../state/rules/load-cycle.js';
import type { LoadCycle, StreamState } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import type { Inspection } from '../inspect/inspection.js';
import type { GroupState } from '../run/load-step.js';
import { retry, retryReadOnly } from '../runtime/retry.js';

export type ScriptKind = 'preSql' | 'postSql';

/** One statement, with the stream and the writer that it runs for. */
export interface Statement {
  label: string;
  writer: string;
  scope: string;
  text: string;
}

const FIXES: Record<ScriptKind, string> = {
  preSql: 'No row was written. The next run begins preSql again.',
  postSql:
    'The rows are committed, and the next run tries this statement again. To go on without it, remove it from the job.',
};

export function asCycleMember({ state, pipeline }: Pick<Inspection, 'state' | 'pipeline'>): CycleMember {
  return { state, isIncremental: pipeline.incremental !== undefined };
}

/** No row is written until `openLoadCycle` has been saved, so after a crash in here it is safe to begin again. */
export async function runPreSql(group: GroupState, statements: Statement[]): Promise<void> {
  await saveAll(group, (state, { pipeline }) => leaveLoadCycle(asCycleMember({ state, pipeline })));
  for (const { retryPolicy, targets } of group.members)
    for (const { destination } of targets)
      await retry(retryPolicy, async () => destination.scriptRunner?.prepare());
  for (const statement of statements) {
    group.context.stop.throwIfAborted();
    await execute(group, 'preSql', statement);
  }
}

/** Saves, for all members at once, that preSql has run and postSql has not. Returns the members as they then are. */
export async function openLoadCycle({ members, context, stateManager }: GroupState): Promise<Inspection[]> {
  const edits = await Promise.all(
    members.map(async ({ saved, state, keepsFingerprints }) => ({
      before: await loadStream(context.store, saved.key),
      after: joinLoadCycle(state),
      keepsFingerprints,
    })),
  );
  const heads = await stateManager.editStreams('progress', edits);
  return members.map((member, index) => ({
    ...member,
    state: joinLoadCycle(member.state),
    saved: { ...member.saved, head: heads[index]! },
  }));
}

/**
 * Runs what is left of postSql, and ends the load cycle. Each statement is saved as done, because a swap of two tables
 * that ran twice would swap them back. A statement whose answer was lost runs again, unless the table has been replaced
 * since it was sent.
 */
export async function runPostSql(group: GroupState, statements: Statement[]): Promise<void> {
  const { job, stop } = group.context;
  const earlier = group.members.map(({ state }) => state).find(hasBegunPostSql)?.loadCycle;
  const done = [...(earlier?.done ?? [])];
  const saveProgress = (trying?: LoadCycle['trying']): Promise<void> =>
    saveAll(group, (state) => ({ ...state, loadCycle: { copied: true, done, trying } }));

  for (const [index, statement] of statements.entries()) {
    // A statement is known by its text and not by its place, so that the user can correct the list between runs.
    const repeats = statements.slice(0, index).filter(({ text }) => text === statement.text).length;
    const id = shortHash(`${repeats} ${job.redact(statement.text)}`);
    if (done.includes(id)) continue;

    stop.throwIfAborted();
    const { member, runner } = findRunner(group, statement);
    const instance = await retryReadOnly(member.retryPolicy, () => runner.instance());
    const hasTakenEffect = earlier?.trying?.id === id && earlier.trying.instance !== instance;
    if (!hasTakenEffect) {
      await saveProgress({ id, instance });
      await execute(group, 'postSql', statement).catch(async (error: unknown) => {
        if (SyncError.from(error).kind !== 'transient') await saveProgress();
        throw error;
      });
    }
    done.push(id);
    await saveProgress();
  }
  await saveAll(group, withoutLoadCycle);
}

function findRunner(
  { members }: GroupState,
  { label, writer }: Statement,
): { member: Inspection; runner: ScriptRunner } {
  const member = members.find((each) => each.label === label)!;
  return {
    member,
    runner: member.targets.find(({ node }) => node.name === writer)!.destination.scriptRunner!,
  };
}

/** A statement is never retried within a run, because after an outage it may still be running on the server. */
async function execute(group: GroupState, kind: ScriptKind, statement: Statement): Promise<void> {
  const { job, observer } = group.context;
  const shown = truncate(job.redact(statement.text).replace(/\s+/g, ' '), 200);
  observer.log('info', `Running ${kind}: ${shown}`, { stream: statement.label });
  try {
    await findRunner(group, statement).runner.execute(statement.text);
  } catch (thrown) {
    const error = SyncError.from(thrown);
    throw new SyncError(error.kind, `${kind} failed at \`${shown}\`. ${error.message}`, {
      fix: FIXES[kind],
      cause: error,
    });
  }
}

/** Changes the newest state of all members in one transaction. Their fingerprints stay, since no row is written. */
async function saveAll(
  { members, context, stateManager }: GroupState,
  change: (newest: StreamState, member: Inspection) => StreamState,
): Promise<void> {
  const edits = members.map(async (member) => {
    const before = await loadStream(context.store, member.saved.key);
    return { before, after: change(before.state, member), keepsFingerprints: true };
  });
  await stateManager.editStreams('progress', await Promise.all(edits));
}
