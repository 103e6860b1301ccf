// How the commands that are not runs use the copy of a job's state.
import type { JobHeader } from '../../job/load.js';
import { redactor, secretVariables } from '../../job/secrets/redact.js';
import { findStateCopyWriter } from '../../job/state-copy.js';
import { fill, withSecretFiles } from '../../job/variables.js';
import { SyncError } from '../../plugin/errors.js';
import { labelOf } from '../../plugin/state/label.js';
import type { StateReader, StateStore, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { Overtaken, StateCopy } from '../../state/copy/state-copy.js';
import { viewWithCopy } from '../../state/copy/view.js';
import { StateManager } from '../../state/manager/state-manager.js';
import { cursorWatermark } from '../../state/schema.js';
import { type Disclosure, isComplete, loadDisclosure } from '../../state/store/disclosure.js';
import { parseRevision } from '../../state/store/revisions.js';
import { type ConnectContext, firstContactPolicy, listStreams } from '../inspect/connect.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { inspectSource } from '../inspect/inspect.js';
import { PluginInstances } from '../runtime/plugin-instances.js';
import { retryReadOnly, type RetryPolicy } from '../runtime/retry.js';
import {
  copySettings,
  onTableError,
  openStateTable,
  runningElsewhere,
  withRetries,
} from '../runtime/state-table.js';

/** A person is waiting for the command, so it rides out only a brief outage. */
const BRIEF_RETRY = { attempts: 4, delay: 200, maxDelay: 1000, deadline: 3000 };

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

/** The way to the copy of a job of which only the header is loaded. Its errors hold no secret. */
export interface CopyAccess {
  /** It asks no server, and throws if the writer's options or variables are wrong. */
  open(): Promise<StateTable>;
  /** Like `open`, but it makes sure that the server answers, and the table's requests are retried. */
  connect(): Promise<StateTable>;
}

/** `command` gets nothing if the job keeps no copy. */
export async function withCopyAccess<Result>(
  job: JobHeader,
  stop: AbortSignal,
  command: (access: CopyAccess | undefined) => Promise<Result>,
): Promise<Result> {
  const spec = await findStateCopyWriter(job);
  if (!spec) return command(undefined);
  const variables = withSecretFiles(spec.settings, job.variables);
  const redact = redactor(fill(spec.settings, variables, []), secretVariables(spec.settings, variables));
  const fail = (error: unknown): never => {
    stop.throwIfAborted();
    const { kind, message, fix } = SyncError.from(error);
    throw new SyncError(kind, redact(message), { fix });
  };
  const policy: RetryPolicy = { ...BRIEF_RETRY, stop, onRetry: () => undefined };
  const plugins = new PluginInstances(variables);
  const open = async (): Promise<StateTable> =>
    onTableError((await plugins.writer(spec).catch(fail)).stateTable!(), fail);
  const connect = async (): Promise<StateTable> => {
    const table = await open();
    await retryReadOnly(policy, async () => (await plugins.writer(spec)).connect?.()).catch(fail);
    return withRetries(table, policy);
  };
  try {
    return await command({ open, connect });
  } finally {
    await plugins.close();
  }
}

/** The state as a run would find it, for a command that has no connections of its own. */
export function viewNewestState(
  job: JobHeader,
  store: StateReader,
  stop: AbortSignal,
  warn?: (text: string) => void,
): Promise<StateReader> {
  return withCopyAccess(job, stop, async (access) =>
    access ? viewWithCopy(store, await access.connect(), job.name, warn) : store,
  );
}

/** Asks the source what the job hides of these streams. One that the source does not have is left out. */
export async function discloseStreams(
  context: ConnectContext,
  store: StateReader,
  keys: readonly StreamKey[],
): Promise<[StreamKey, Disclosure][]> {
  const labels = await listStreams(context);
  const found: [StreamKey, Disclosure][] = [];
  for (const key of keys.filter((each) => labels.includes(labelOf(each))))
    found.push([key, buildDisclosure(await inspectSource({ ...context, store }, labelOf(key)))]);
  return found;
}

export interface CopiedEdit<Result> {
  /** Makes the change. It starts from the newest state, wherever that was. */
  edit(stateManager: StateManager): Promise<Result>;
  /** Called for the edited streams that no run of this release has inspected. Their state cannot be copied without it. */
  disclose(keys: StreamKey[]): Promise<[StreamKey, Disclosure][]>;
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
    await loadAndClaim(copy, job.name);
    const startedAt = Date.now();
    return await stateManager.transaction(async () => {
      const result = await change.edit(stateManager);
      const unknown: StreamKey[] = [];
      for (const key of copy.changedStreams)
        if (!isComplete(await loadDisclosure(store, key))) unknown.push(key);
      for (const [key, disclosure] of unknown.length > 0 ? await change.disclose(unknown) : [])
        await stateManager.saveDisclosure(key, disclosure);
      for (const key of copy.changedStreams) await requireCopyableWatermark(store, key, startedAt);
      await copy.save();
      return result;
    });
  } finally {
    // If this fails, other hosts only have to wait until the heartbeat is old.
    await copy.release().catch(() => undefined);
    await stateManager.release();
  }
}

/** Fails if a command since `time` has set a watermark that may not enter the copy. Other hosts would never learn of it. */
async function requireCopyableWatermark(store: StateReader, key: StreamKey, time: number): Promise<void> {
  const [newest] = await store.revisions(key, 1);
  const state = newest && newest.time >= time && parseRevision(newest);
  if (
    !state ||
    cursorWatermark(state) === undefined ||
    (await loadDisclosure(store, key)).deliversCursor !== false
  )
    return;
  throw new SyncError(
    'permanent',
    `The job hides the cursor of ${labelOf(key)}, so the copy of its state cannot hold a watermark. Nothing was changed.`,
    { fix: 'Give the command with --local, on the host that runs the job.' },
  );
}

async function loadAndClaim(copy: StateCopy, job: string): Promise<void> {
  const loaded = await copy.load();
  if ('holder' in loaded) throw runningElsewhere(job, loaded.holder);
  await copy.claimJob().catch((error: unknown) => {
    if (!(error instanceof Overtaken)) throw error;
    return loadAndClaim(copy, job);
  });
}
