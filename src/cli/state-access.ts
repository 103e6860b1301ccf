// Opens a job's state together with its copy, for the commands that show or edit it.
import { Option } from 'commander';
import {
  type CopyAccess,
  discloseStreams,
  editWithCopy,
  viewNewestState,
  withCopyAccess,
} from '../engine/commands/copied-state.js';
import { withPlugins, withStore } from '../engine/commands/session.js';
import { onTableError } from '../engine/runtime/state-table.js';
import { type JobHeader, loadJobHeader, reviveJob } from '../job/load.js';
import { SyncError } from '../plugin/errors.js';
import type { StateReader } from '../plugin/state/store.js';
import type { StateTable } from '../plugin/state/table.js';
import { loadLink } from '../state/copy/link.js';
import { readCopy } from '../state/copy/records.js';
import { viewWithCopy } from '../state/copy/view.js';
import type { StateManager } from '../state/manager/state-manager.js';
import type { Call } from './call.js';
import { type JobState, type StateView, withJobState, withLock } from './with-state.js';

export interface LocalFlag {
  local?: boolean;
}

export function localFlag(): Option {
  return new Option('--local', 'use only the state file, and not its copy in the destination');
}

/** What a command that changes the state gets. `store` shows the state as it is before the change. */
export interface EditableState extends StateView {
  /** Takes the job's lock, and keeps the changes of `work` in the state file and in its copy, or in neither. */
  edit<Result>(work: (stateManager: StateManager, state: StateView) => Promise<Result>): Promise<Result>;
}

function unreachable(
  job: string,
  cause: unknown,
  outcome = 'The state is unchanged on this host.',
): SyncError {
  const { message, fix } = SyncError.from(cause);
  return new SyncError(
    'permanent',
    `Cannot reach the copy of the state of job ${job}. ${message}\n${outcome}`,
    {
      fix: [fix, 'To use only the state file, add --local. Other hosts then go on from the copy as it is.']
        .filter(Boolean)
        .join(' '),
      cause,
    },
  );
}

const warner =
  ({ terminal }: Call) =>
  (text: string): void => {
    terminal.log('warn', text);
  };

/** The state as a run would find it. Without an answer from the copy, it is the state file's, with a warning. */
export async function viewState(call: Call<LocalFlag>, state: JobState): Promise<StateView> {
  const { job, store, header } = state;
  if (call.flags.local || !header) return state;
  try {
    return { job, store: await viewNewestState(header, store, call.stop, warner(call)) };
  } catch (error) {
    call.stop.throwIfAborted();
    const { message } = SyncError.from(error);
    // A copy that cannot be read must not pass for a job that has never run.
    if (!(await store.jobs()).includes(job))
      throw unreachable(job, error, `${store.location} has no state of the job either.`);
    if (!(await loadLink(store, job)).isRefusalKnown)
      call.terminal.log('warn', `The copy of the state was not read, and may be newer. ${message}`);
    return state;
  }
}

/** A job that is given by its name is found by the file with which it last ran here. */
async function findHeader(call: Call, { job, store, header }: JobState): Promise<JobHeader | undefined> {
  const { place } = await loadLink(store, job);
  if (header || !place) return header;
  const found =
    place.file === undefined
      ? undefined
      : await loadJobHeader(place.file, call.parameters).catch(() => undefined);
  const id =
    found?.name === job &&
    (await withCopyAccess(found, call.stop, async (access) => (await access?.open())?.id));
  if (id === place.id) return found;
  throw SyncError.refused(
    `It is in ${place.location}, and the job's name does not tell how to log in there.`,
    "Give the job's file.",
  );
}

/** Undefined if the job keeps no copy, also because its runs are known to lack the rights for one. */
async function connectForEdit(
  state: JobState,
  access: CopyAccess | undefined,
): Promise<StateTable | undefined> {
  const table = await access?.connect();
  if (!table || !(await loadLink(state.store, state.job)).isRefusalKnown) return table;
  const ignoreRefusal = (error: unknown): undefined => {
    if (SyncError.from(error).kind !== 'refused') throw error;
    return undefined;
  };
  const mayWrite = await table.checkRights().then(() => true, ignoreRefusal);
  // A copy that another login keeps must get the command too, so the command is to fail on it.
  const copy = mayWrite ? undefined : await readCopy(table, 'holder').catch(ignoreRefusal);
  return mayWrite || copy?.holder ? table : undefined;
}

function editLocally({ job, store }: JobState): EditableState {
  return {
    job,
    store,
    edit: (work) =>
      withStore(store.location, { create: true }, (file) =>
        withLock({ job, store: file }, (stateManager) =>
          stateManager.transaction(async () => {
            await stateManager.noteChangeWithoutCopy();
            return work(stateManager, { job, store: file });
          }),
        ),
      ),
  };
}

function editEverywhere(call: Call, header: JobHeader, view: StateReader, table: StateTable): EditableState {
  const { name: job, definition } = header;
  const { parameters, terminal: observer, stop } = call;
  const statePath = view.location;
  return {
    job,
    store: view,
    edit: (work) =>
      withStore(statePath, { create: true }, (store) =>
        editWithCopy(header, store, table, {
          edit: (stateManager) => work(stateManager, { job, store }),
          disclose: (keys) =>
            reviveJob(definition, parameters)
              .then((whole) =>
                withPlugins({ job: whole, statePath, options: {}, observer, stop }, (context) =>
                  discloseStreams(context, store, keys),
                ),
              )
              .catch((error: unknown) => {
                throw unreachable(
                  job,
                  error,
                  'The source must first tell which values the job hides. The state is unchanged.',
                );
              }),
        }),
      ),
  };
}

/** Opens the state of the job that the first argument names. It fails at once if the job has a copy that it cannot reach. */
export function withEditableState<Result>(
  call: Call<LocalFlag>,
  command: (state: EditableState) => Promise<Result>,
  { isImport = false } = {},
): Promise<Result> {
  return withJobState(
    call,
    async (state) => {
      if (call.flags.local) return command(editLocally(state));
      const { job, store } = state;
      const fail = (error: unknown): never => {
        call.stop.throwIfAborted();
        throw unreachable(job, error);
      };
      const header = await findHeader(call, state).catch(fail);
      if (!header) return command(editLocally(state));
      return withCopyAccess(header, call.stop, async (access) => {
        const connected = await connectForEdit(state, access).catch(fail);
        if (!connected) return command(editLocally(state));
        const table = onTableError(connected, fail);
        // An import replaces the state without looking at it, and the copy's rejects may be many.
        const view = isImport ? store : await viewWithCopy(store, table, job, warner(call));
        return command(editEverywhere(call, header, view, table));
      });
    },
    { mayBeNew: isImport },
  );
}
