// The owner of a job's saved state. Every change to a revision, a reject, the plugin state or the run history goes
// through this folder. The engine's other code gets a `StateReader`, which has no method that writes.
import type { Json, JsonObject } from '../../plugin/helpers/json.js';
import type {
  JobValues,
  Lease,
  LockHolder,
  RevisionReason,
  StateReader,
  StateWriter,
  StreamCommit,
  StreamKey,
} from '../../plugin/state/store.js';
import { updateLink } from '../copy/link.js';
import type { ParsedExport } from '../export/read.js';
import { withoutCleanStop } from '../rules/restore.js';
import type { StreamState } from '../schema.js';
import { type Disclosure, saveDisclosure } from '../store/disclosure.js';
import {
  saveLastRunStart,
  saveReconcileTime,
  saveStreamList,
  type Successes,
  updateSuccesses,
} from '../store/job-values.js';
import { nextRevision, type LoadedState, loadStream } from '../store/revisions.js';
import {
  compareAndSwapShared,
  type OptionalJson,
  replaceSharedState,
  type Swap,
} from '../store/shared-state.js';
import { CheckpointManager, type StreamSetup } from './checkpoint-manager.js';

/** A change to one stream's state, made outside a plan. */
export interface Edit extends Pick<StreamCommit, 'rejects' | 'resolved'> {
  before: LoadedState;
  after: StreamState;
  /** Whether the saved fingerprints still describe the destinations. By default they are dropped. */
  keepsFingerprints?: boolean;
  /** The stream's later generations are above this one. */
  generationFloor?: number;
}

/** Holds the job's lock from `lock` until `release`. Every write fails once another process has taken the lock over. */
export class StateManager {
  /** The run's number in the history. It is null until `recordRunStart`, and for a run that leaves no record. */
  runId: number | null = null;
  private runStart: Promise<number | null> | undefined;

  private constructor(
    private readonly store: StateReader,
    /** The job's small values outside its revisions, such as the shared state. */
    private readonly values: JobValues,
    private readonly lease: Lease,
    readonly job: string,
  ) {}

  /** Throws a `busy` error while another process holds the lock. All writes go to `writer`. */
  static async lock(
    store: StateReader,
    writer: StateWriter,
    job: string,
    timeout: number,
  ): Promise<StateManager> {
    return new StateManager(store, writer, await writer.lock(job, timeout), job);
  }

  get holder(): LockHolder {
    return this.lease.holder;
  }

  release(): Promise<void> {
    return this.lease.release();
  }

  /** Keeps all changes that `work` makes, or none. It must not be used while a stream is open. */
  transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.lease.transaction(work);
  }

  /** Begins to track a stream that is about to be written. */
  async openStream(setup: StreamSetup): Promise<CheckpointManager> {
    const { store, lease, runId } = this;
    const { saved, state, keepsFingerprints } = setup;
    const stored = {
      rejects: await store.rejects(saved.key),
      // An unfinished plan may have written rows that the fingerprints do not know of.
      fingerprints:
        keepsFingerprints && state.plans.length === 0 ? await store.fingerprints(saved.key) : undefined,
    };
    const checkpoints = new CheckpointManager(store, lease, runId, setup, stored);
    // The mark of a clean stop is dropped before the first write, so that a crash cannot pass for a clean stop.
    if (state.stoppedCleanly) await checkpoints.checkpoint();
    return checkpoints;
  }

  /** Saves the edits in one transaction, and returns their revision numbers. */
  async editStreams(reason: RevisionReason, edits: readonly Edit[]): Promise<number[]> {
    for (const { before, generationFloor } of edits)
      if (generationFloor !== undefined) await this.lease.nextGeneration(before.key, generationFloor);
    const commits = edits.map(async ({ before, after, keepsFingerprints, rejects, resolved }) => ({
      ...nextRevision(before, reason, after),
      rejects,
      resolved,
      fingerprints: keepsFingerprints ? await this.store.fingerprints(before.key) : undefined,
    }));
    const revisions = await this.lease.commit(await Promise.all(commits));
    await this.lease.awaitCopy?.(edits.map(({ before }) => before.key));
    return revisions;
  }

  /**
   * Replaces the state and the plugin state of each exported stream, in one transaction. Rejects are added, and
   * generations only rise.
   */
  importStreams({
    streams,
    shared,
  }: Pick<ParsedExport, 'streams' | 'shared'>): Promise<{ edits: Edit[]; revisions: number[] }> {
    return this.transaction(async () => {
      const edits: Edit[] = [];
      const commits: StreamCommit[] = [];
      for (const { node, stream, generation, state, rejects, areas: entries = [] } of streams) {
        const before = await loadStream(this.store, { job: this.job, node, stream });
        if (generation !== null) await this.lease.nextGeneration(before.key, generation);
        const after = withoutCleanStop(state);
        edits.push({ before, after });
        commits.push({
          ...nextRevision(before, 'import', after),
          rejects,
          clearsPluginState: true,
          pluginState: { entries },
        });
      }
      if (shared) await replaceSharedState(this.values, this.job, shared);
      return { edits, revisions: await this.lease.commit(commits) };
    });
  }

  /** Returns how many of the rejects were not dismissed before. */
  dismissRejects(key: StreamKey, rejectKeys: string[]): Promise<number> {
    return this.lease.dismiss(key, rejectKeys);
  }

  /** See `Lease.eraseTraces`. */
  async eraseTraces(stop: AbortSignal): Promise<string[]> {
    return (await this.lease.eraseTraces?.(stop)) ?? [];
  }

  /** Enters the run in the history. Later calls do nothing. */
  async recordRunStart(startedAt: number): Promise<void> {
    this.runId = await (this.runStart ??= this.lease.startRun(startedAt));
  }

  /** `runId` may also name the record of a run whose process has died. */
  async recordRunEnd(summary: Json, runId = this.runId): Promise<void> {
    if (runId !== null) await this.lease.finishRun(runId, summary);
  }

  saveStreamList(labels: string[]): Promise<void> {
    return saveStreamList(this.values, this.job, labels);
  }

  /** `startedAt` is the start of the run that has succeeded. */
  async updateSuccesses(startedAt: number, change: (saved: Successes) => Successes): Promise<void> {
    await updateSuccesses(this.values, this.job, change);
    await saveLastRunStart(this.values, this.job, startedAt);
  }

  /** Notes that the state is changed without its copy, so that a later comparison does not take it for outdated. */
  noteChangeWithoutCopy(): Promise<void> {
    return updateLink(this.values, this.job, { hasOwnChanges: true });
  }

  /** Notes that the job keeps no copy of its state, so that no command looks for one. */
  noteNoCopy(): Promise<void> {
    return updateLink(this.values, this.job, { hasOwnChanges: true, place: undefined });
  }

  saveDisclosure(key: StreamKey, disclosure: Disclosure): Promise<void> {
    return saveDisclosure(this.values, key, disclosure);
  }

  saveReconcileTime(key: StreamKey, time: number): Promise<void> {
    return saveReconcileTime(this.values, key, time);
  }

  replaceSharedState(values: JsonObject): Promise<void> {
    return replaceSharedState(this.values, this.job, values);
  }

  /** Deletes all that is saved of a stream, its history included. The copy of the state does not learn of this. */
  removeStream(key: StreamKey): Promise<void> {
    return this.lease.remove(key);
  }

  compareAndSwapShared(key: string, swap?: Swap): Promise<OptionalJson> {
    return compareAndSwapShared(this.values, this.job, key, swap);
  }
}
