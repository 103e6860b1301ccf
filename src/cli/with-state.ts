// Opens a job's state, for the commands that do not need its servers.
import { withStore } from '../engine/commands/session.js';
import type { JobHeader } from '../job/load.js';
import { DEFAULT_LOCK_TIMEOUT } from '../job/schema.js';
import { statePath } from '../job/state-path.js';
import { SyncError } from '../plugin/errors.js';
import { closestMatch, formatList } from '../plugin/helpers/text.js';
import { isChosen, unknownName } from '../plugin/state/label.js';
import type { StateReader, StateStore } from '../plugin/state/store.js';
import { StateManager } from '../state/manager/state-manager.js';
import { type LoadedState, loadStreams } from '../state/store/revisions.js';
import type { Call } from './call.js';
import { loadHeader } from './job-argument.js';

export interface StateView {
  job: string;
  store: StateReader;
}

/** A job's state file, without regard to its copy. */
export interface JobState extends StateView {
  store: StateStore;
  /** Absent if the job was not given by its file. */
  header?: JobHeader;
}

const OTHER_STATE = "Give the job's file, or name its state with --state.";

/** Opens the state of the job that the first argument names, by its file or its name. A new name needs `mayBeNew`. */
export async function withJobState<Result>(
  call: Call,
  command: (state: JobState) => Promise<Result>,
  { create = false, mayBeNew = false } = {},
): Promise<Result> {
  const [argument = ''] = call.args;
  const header = await loadHeader(call, argument);
  return withStore(statePath(call.flags.state, header), { create }, async (store) => {
    const known = header || mayBeNew ? undefined : await store.jobs();
    if (known && !known.includes(argument)) {
      const guess = closestMatch(argument, known);
      const all = known.length > 0 ? `It has: ${formatList(known)}. ` : '';
      const hint = guess ? `Did you mean ${guess}? ` : all;
      throw SyncError.refused(`${store.location} has no job named ${argument}.`, hint + OTHER_STATE);
    }
    return command({ job: header?.name ?? argument, store, header });
  });
}

/**
 * Runs `command` for the named job, or else for each job in the state file that has one of the chosen streams.
 * `command` gets those names from --stream that match a stream of its job.
 */
export async function forEachJobState(
  call: Call,
  command: (state: JobState, streams: string[] | undefined) => Promise<void>,
): Promise<void> {
  const { stream: names } = call.flags;
  if (call.args.length > 0) return withJobState(call, (state) => command(state, names));
  return withStore(statePath(call.flags.state), { create: false }, async (store) => {
    const jobs = await store.jobs();
    const keys = (await Promise.all(jobs.map((job) => store.streams(job)))).flat();
    const unknown = unknownName(keys, names);
    if (unknown !== undefined)
      throw SyncError.refused(
        `No job in ${store.location} has a stream named ${unknown}.`,
        '`sync state show` lists the streams.',
      );
    if (jobs.length === 0) call.terminal.log('info', `${store.location} has no jobs. ${OTHER_STATE}`);
    for (const job of jobs) {
      const own = names?.filter((name) => keys.some((key) => key.job === job && isChosen(key, name)));
      if (own?.length !== 0) await command({ job, store }, own);
    }
  });
}

/** Takes the job's lock, so that the state is never changed during a run. */
export async function withLock<Result>(
  { job, store }: JobState,
  command: (manager: StateManager) => Promise<Result>,
): Promise<Result> {
  const stateManager = await StateManager.lock(store, store, job, DEFAULT_LOCK_TIMEOUT);
  try {
    return await command(stateManager);
  } finally {
    await stateManager.release();
  }
}

export async function requireState({ job, store }: StateView): Promise<void> {
  if ((await store.streams(job)).length > 0) return;
  throw SyncError.refused(
    `Job ${job} has no state in ${store.location}.`,
    'If it has run, name its state file with --state.',
  );
}

export function loadChosenStreams({ flags }: Call, { job, store }: StateView): Promise<LoadedState[]> {
  return loadStreams(store, job, flags.stream);
}
