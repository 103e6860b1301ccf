// How the commands that are no runs use the copy of a job's state.
import type { JobHeader } from '../../job/load.js';
import { SyncError } from '../../plugin/errors.js';
import type { StateReader, StateStore, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { viewWithCopy } from '../../state/copy/view.js';
import { Overtaken, StateCopy } from '../../state/copy/state-copy.js';
import { StateManager } from '../../state/manager/state-manager.js';
import { type Disclosure, isComplete, loadDisclosure } from '../../state/store/disclosure.js';
import { type ConnectContext, firstContactPolicy } from '../inspect/connect.js';
import { copySettings, openStateTable, runningElsewhere, withRetries } from '../runtime/state-table.js';

/** The state as a run would find it. If the login may not read the copy, that is the state file alone. */
export async function stateForReading(context: ConnectContext, store: StateReader): Promise<StateReader> {
  const table = await openStateTable(context.job, context.plugins);
  if (!table) return store;
  const retrying = withRetries(table, firstContactPolicy(context));
  return viewWithCopy(store, retrying, context.job.name).catch((error: unknown) => {
    if (SyncError.from(error).kind !== 'refused') throw error;
    return store;
  });
}

export interface CopiedEdit<Result> {
  /** Makes the change. It starts from the newest state, wherever that was. */
  edit(stateManager: StateManager): Promise<Result>;
  /** Finds out what the job hides of a stream that no run of this release has seen. Undefined if it has no such stream. */
  disclose(key: StreamKey): Promise<Disclosure | undefined>;
}

/** Changes the state file and the copy together. If the copy cannot be written, the file stays as it was. */
export async function editWithCopy<Result>(
  job: JobHeader,
  store: StateStore,
  table: StateTable,
  change: CopiedEdit<Result>,
): Promise<Result> {
  const copy = new StateCopy(store, table, copySettings(job));
  const stateManager = await StateManager.lock(store, copy.writer(), job.name, job.state.lockTimeout);
  try {
    await holdJob(copy, job.name);
    return await stateManager.transaction(async () => {
      const result = await change.edit(stateManager);
      for (const key of copy.changedStreams) {
        const disclosure = isComplete(await loadDisclosure(store, key)) ? undefined : await change.disclose(key);
        if (disclosure) await stateManager.saveDisclosure(key, disclosure);
      }
      await copy.save();
      return result;
    });
  } finally {
    // If this fails, other hosts only have to wait until the heartbeat is old.
    await copy.release().catch(() => undefined);
    await stateManager.release();
  }
}

async function holdJob(copy: StateCopy, job: string): Promise<void> {
  const loaded = await copy.load();
  if ('holder' in loaded) throw runningElsewhere(job, loaded.holder);
  await copy.hold().catch((error: unknown) => {
    if (!(error instanceof Overtaken)) throw error;
    return holdJob(copy, job);
  });
}
