// Decides when a bundle's snapshot becomes its job's state, and imports it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { viewNewestState } from '../engine/commands/copied-state.js';
import { type Invocation, withStore } from '../engine/commands/session.js';
import { withJobLock } from '../engine/run/lock.js';
import { SyncError } from '../plugin/errors.js';
import type { StateReader } from '../plugin/state/store.js';
import { readExport } from '../state/export/read.js';
import type { Bundle } from './open/open.js';

/**
 * - `preview`: the command sees it as the state, and the state file stays as it is.
 * - `import`: it is saved, if the job has no state.
 * - `restore`: it replaces the job's state.
 */
export type SnapshotUse = 'preview' | 'import' | 'restore';

/** When the job's state last changed, if it has any. A reset is a change too. */
async function readLastChangeTime(store: StateReader, job: string): Promise<number | undefined> {
  const newest = await Promise.all((await store.streams(job)).map((key) => store.revisions(key, 1)));
  return newest.length === 0 ? undefined : Math.max(...newest.flat().map(({ time }) => time));
}

function readLastChangeIn(statePath: string, job: string): Promise<number | undefined> {
  return withStore(statePath, { create: false }, (store) => readLastChangeTime(store, job));
}

/** A job whose copy cannot be read must not get the snapshot, which would then pass for the newer state. */
function readLastChangeAnywhere(
  { job, statePath, stop }: Invocation,
  use: SnapshotUse,
): Promise<number | undefined> {
  return withStore(statePath, { create: false }, async (file) => {
    const store = await viewNewestState(job, file, stop).catch((error: unknown) => {
      // The command itself reports a server that does not answer, or a login that may not keep a copy.
      if (use === 'preview' || SyncError.from(error).kind === 'refused') return file;
      throw error;
    });
    return readLastChangeTime(store, job.name);
  });
}

export async function awaitsImport(bundle: Bundle, job: string, statePath: string): Promise<boolean> {
  if (!bundle.snapshot || bundle.manifest.job !== job) return false;
  return (await readLastChangeIn(statePath, job)) === undefined;
}

function saveTo(invocation: Invocation, { file, snapshot }: Bundle, replaces: boolean): Promise<boolean> {
  return withStore(invocation.statePath, { create: true }, async (store) => {
    const name = `The snapshot in ${file}`;
    const exported = await readExport({ name, bytes: [snapshot!] });
    return withJobLock({ ...invocation, store }, store, async (stateManager) => {
      // Check again under the lock, because another run may have saved state meanwhile.
      if (!replaces && (await readLastChangeTime(store, invocation.job.name)) !== undefined) return false;
      await stateManager.noteChangeWithoutCopy();
      await stateManager.importStreams(exported);
      return true;
    }).finally(exported.close);
  });
}

/** Returns the path for a state file that is removed when the process exits. */
function createTemporaryState(): string {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-snapshot-'));
  process.once('exit', () => {
    rmSync(folder, { recursive: true, force: true });
  });
  return join(folder, 'sync.db');
}

/** Returns the state file that the command is to use. */
export async function applySnapshot(
  invocation: Invocation,
  bundle: Bundle,
  use: SnapshotUse,
): Promise<string> {
  const { job, statePath, options, observer } = invocation;
  const { file, manifest } = bundle;
  const isOwn = manifest.job === job.name;
  if (use === 'restore' && !(bundle.snapshot && isOwn))
    throw SyncError.refused(
      `${file} holds no snapshot of job ${job.name}.`,
      'Leave out --restore-state, or make the bundle with --with-state.',
    );
  if (!bundle.snapshot) return statePath;

  const snapshot = `the bundle's snapshot of ${manifest.createdAt}`;
  if (!isOwn) {
    observer.log('warn', `Not using ${snapshot}, which is of job ${manifest.job}.`);
    return statePath;
  }
  const changed =
    (await readLastChangeIn(statePath, job.name)) ?? (await readLastChangeAnywhere(invocation, use));
  if (changed !== undefined && use !== 'restore') {
    // Even a newer snapshot may have an older watermark, so the user must choose.
    observer.log(
      changed < Date.parse(manifest.createdAt) ? 'warn' : 'info',
      `Going by the job's own state, last changed at ${new Date(changed).toISOString()}. To replace it with ${snapshot}, run once with --restore-state.`,
    );
    return statePath;
  }
  if (use === 'preview' || options.dryRun || job.dryRun) {
    const temporary = createTemporaryState();
    await saveTo({ ...invocation, statePath: temporary, options: {} }, bundle, true);
    observer.log('info', `Going by a copy of ${snapshot}. A real run imports it into ${statePath}.`);
    return temporary;
  }
  if (await saveTo(invocation, bundle, use === 'restore'))
    observer.log('info', `Imported ${snapshot} into ${statePath}.`);
  return statePath;
}
