// Opens the table in which a job keeps the copy of its state, and explains its errors.
import { isUrl } from '../../job/file/location.js';
import type { JobHeader } from '../../job/load.js';
import { findStateCopyWriter } from '../../job/state-copy.js';
import { type Problem, SyncError } from '../../plugin/errors.js';
import type { LockHolder } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import type { CopySettings } from '../../state/copy/state-copy.js';
import type { Plugins } from './plugin-instances.js';
import { retry, retryReadOnly, type RetryPolicy } from './retry.js';

/** A holder counts as dead this long after its last heartbeat. */
const HOLDER_TIMEOUT = 30_000;

/** Undefined if the job keeps no copy. It asks no server. */
export async function openStateTable(job: JobHeader, plugins: Plugins): Promise<StateTable | undefined> {
  const spec = await findStateCopyWriter(job);
  if (!spec) return undefined;
  const table = (await plugins.writer(spec)).stateTable!();
  return onTableError(table, (error) => {
    const {
      kind,
      message,
      fix = 'To do without a copy, set `state.copy: false` in the job.',
    } = SyncError.from(error);
    if (kind !== 'permanent') throw error;
    throw new SyncError(kind, `Cannot use the copy of the state in ${table.location}. ${message}`, {
      fix,
      cause: error,
    });
  });
}

export function copySettings({ name, file, state }: JobHeader): CopySettings {
  return {
    job: name,
    // A URL may hold a password.
    file: isUrl(file) ? undefined : file,
    withPluginState: state.copyPluginState,
    timeout: Math.min(HOLDER_TIMEOUT, state.lockTimeout),
  };
}

/** The same table, with `fail` to throw another error in place of each of its own. */
export function onTableError(table: StateTable, fail: (error: unknown) => never): StateTable {
  return {
    id: table.id,
    location: table.location,
    read: (kinds) => table.read(kinds).catch(fail),
    readOtherJobs: (kind, name) => table.readOtherJobs(kind, name).catch(fail),
    write: (rows) => table.write(rows).catch(fail),
    removeReplaced: table.removeReplaced && ((kinds, stop) => table.removeReplaced!(kinds, stop).catch(fail)),
    checkRights: () => table.checkRights().catch(fail),
  };
}

/** The same table, whose requests are tried again after an outage. */
export function withRetries(table: StateTable, policy: RetryPolicy): StateTable {
  return {
    id: table.id,
    location: table.location,
    read: (kinds) => retryReadOnly(policy, () => table.read(kinds)),
    readOtherJobs: (kind, name) => retryReadOnly(policy, () => table.readOtherJobs(kind, name)),
    write: (rows) => retry(policy, () => table.write(rows)),
    removeReplaced:
      table.removeReplaced && ((kinds, stop) => retry(policy, () => table.removeReplaced!(kinds, stop))),
    checkRights: () => retryReadOnly(policy, () => table.checkRights()),
  };
}

/** What to tell the user when the table has refused the login. */
export function refusalNotice({ message, fix = '' }: SyncError): Problem {
  return {
    message: `${message} So the job keeps no copy of its state: a run on an empty disk loads everything again, and hosts do not know of each other.`,
    fix: `${fix} Or set \`state.copy: false\` in the job.`.trim(),
  };
}

export function runningElsewhere(job: string, { pid, host, since }: LockHolder): SyncError {
  const message = `Job ${job} is already running: process ${pid} on ${host}, since ${new Date(since).toISOString()}.`;
  return new SyncError('busy', message, {
    fix: 'Wait for it to end. `sync run --wait` stands by, and takes over within a minute if it has died.',
  });
}
