import type { Endpoint } from '../../plugin/reader.js';
import type {
  Collected,
  CollectorPlugin,
  CollectRequest,
  FingerprintMap,
  Fingerprints,
} from '../../plugin/state/collector.js';
import type {
  Lease,
  PluginStateEntry,
  RejectSummary,
  RevisionReason,
  StateReader,
  StreamCommit,
} from '../../plugin/state/store.js';
import {
  advanceTask,
  completeTask,
  findPlan,
  finishPlan,
  type PlanSlot,
  slotOf,
  startPlan,
  withPlan,
} from '../rules/commit.js';
import { destinationRecord, updateDestination } from '../rules/destinations.js';
import { type CursorFacts, windowStart } from '../rules/window.js';
import {
  type AuditProgress,
  cursorWatermark,
  type DestinationRecord,
  type Plan,
  type PlannedTask,
  type StreamState,
} from '../schema.js';
import { nextRevision, type LoadedState } from '../store/revisions.js';
import { DeadLetters } from './dead-letters.js';
import { PlanFingerprints } from './fingerprints.js';
import { PluginStateBuffer } from './plugin-state.js';
import { ProcessedRows } from './processed-rows.js';

/** A stream as its run found it, after the checks. */
export interface StreamSetup {
  saved: LoadedState;
  /** The state that the run starts from: the saved one, matched with the job and its destinations as they are now. */
  state: StreamState;
  /** Whether the saved fingerprints still describe the destinations. */
  keepsFingerprints: boolean;
  /** The lowest generation whose rows win over all rows in the destinations. */
  generationFloor: number;
  /** The names under which the stateful nodes keep their plugin state. That of any other name is deleted. */
  stateOwners: string[];
  maxPluginStateBytes: number;
  /** Whether a step hides the key. Positions hold keys, so a commit then deletes the earlier checkpoints. */
  hidesKey: boolean;
  /** The cursor as the run's survey found it. */
  cursor: CursorFacts | undefined;
  collector: CollectorPlugin;
}

/** A task of the open plan, or one that sends single documents by key: stored rejects, or repairs. */
type TrackedTask = { kind: 'plan'; index: number } | { kind: 'rejects' | 'repair' };

/** Acknowledged progress. An executor may add an `ackOffset`, which is saved together with the position. */
export type Progress = Collected & Pick<PlannedTask, 'ackOffset'>;

/** What the state needs of a task's report. */
interface Acknowledgement {
  progress: Progress[];
  /** What the nodes set while they handled these batches. */
  pluginState: PluginStateEntry[];
  /** The destinations that received rows. */
  populated: Endpoint[];
}

/** Progress as it was recorded. It has a position only if the task can resume there. */
export interface RecordedProgress extends Progress {
  /** How many of its rejects were tolerated or dismissed before, and have not changed. */
  unchangedRejects: number;
}

/** What the store has besides the stream's newest revision. */
interface Stored {
  rejects: readonly RejectSummary[];
  fingerprints: Fingerprints | undefined;
}

/**
 * Holds one stream's state while the stream is written, and saves it.
 *
 * The state has five parts that must agree after a crash: the plans with their positions, the rejects, the plugin
 * state, the processed rows and the fingerprints. Each method changes all the parts that it concerns in one synchronous
 * step, and `save` writes them in one transaction. So no checkpoint can have one part without the others.
 */
export class CheckpointManager {
  /** The generations that this manager has given out. */
  readonly generations: number[] = [];
  private generationFloor: number;
  private isInFlight = false;
  /** The number of the last revision that this manager saved for finished work. */
  private lastFinished: number | undefined;
  private current: StreamState;
  private readonly deadLetters: DeadLetters;
  private readonly pluginState: PluginStateBuffer;
  /** The fingerprints of the newest revision. Every save replaces them, and a checkpoint has none. */
  private fingerprints: Fingerprints | undefined;
  /** The fingerprints that a repair has dropped, without those of its keys. They hold again once it has ended. */
  private setAsideFingerprints: FingerprintMap | undefined;
  /** The plan that is running. A stream runs one plan at a time. */
  private running: { slot: PlanSlot; fingerprints: PlanFingerprints } | undefined;
  /** Present while a stateful stream reads by its cursor. The tasks of such a stream run one at a time. */
  private processedRows: ProcessedRows | undefined;
  /** Resolves with the newest revision's number, once all saves so far have ended. */
  private head: Promise<number | null>;

  constructor(
    store: StateReader,
    private readonly lease: Lease,
    runId: number | null,
    private readonly setup: StreamSetup,
    stored: Stored,
  ) {
    const { saved, state } = setup;
    this.current = {
      ...state,
      hasPluginState: this.isStateful || undefined,
      lacksPluginState: undefined,
      isFromCopy: undefined,
      stoppedCleanly: undefined,
    };
    this.generationFloor = setup.generationFloor;
    this.deadLetters = new DeadLetters(stored.rejects, runId);
    this.pluginState = new PluginStateBuffer(store, saved.key, !(state.hasPluginState && this.isStateful));
    this.fingerprints = this.rejects.blocking.length === 0 ? stored.fingerprints : undefined;
    this.head = Promise.resolve(saved.head);
  }

  get state(): StreamState {
    return this.current;
  }

  get rejects(): Pick<DeadLetters, 'keys' | 'findCurrent' | 'blocking' | 'unresolved' | 'unsavedBytes'> {
    return this.deadLetters;
  }

  /** The running plan, with all progress that is recorded so far. */
  get plan(): Plan {
    return findPlan(this.current, this.running!.slot)!;
  }

  /** Whether the running plan has had to leave out some fingerprints, for lack of room. */
  get hasFingerprintOverflow(): boolean {
    return this.running!.fingerprints.overflowed;
  }

  /** Whether the newest save says that rows may be written next. */
  get hasWriteInFlight(): boolean {
    return this.isInFlight;
  }

  private get isStateful(): boolean {
    return this.setup.stateOwners.length > 0;
  }

  // Plans

  /** Saves a new plan, so that it is known before its first write. With `skipsDelivered`, it uses the fingerprints. */
  async startPlan(plan: Plan, { skipsDelivered }: { skipsDelivered: boolean }): Promise<void> {
    const delivered = skipsDelivered ? this.fingerprints : undefined;
    this.current = startPlan(this.current, plan);
    await this.checkpoint();
    await this.openPlan(slotOf(plan), delivered);
  }

  resumePlan(slot: PlanSlot): Promise<void> {
    return this.openPlan(slot, undefined);
  }

  /** Saves the id by which a later run can attach to the tasks of the running plan. */
  saveExecutionId(executionId: string): Promise<void> {
    this.current = withPlan(this.current, { ...this.plan, executionId });
    return this.checkpoint();
  }

  /** Commits the running plan. For an ordinary plan, this saves the new watermark. */
  async commitPlan(): Promise<void> {
    const { plan, running } = this;
    this.processedRows?.finishPlan();
    const fingerprints = plan.kind === 'backfill' ? undefined : running!.fingerprints.collected;
    await this.saveFinished(finishPlan(this.current, plan), fingerprints);
    this.running = this.processedRows = undefined;
  }

  private async openPlan(slot: PlanSlot, delivered: Fingerprints | undefined): Promise<void> {
    const { collector } = this.setup;
    this.running = { slot, fingerprints: new PlanFingerprints(collector, delivered) };
    const { kind, cursorType } = this.plan;
    this.processedRows =
      this.isStateful && slot === 'ordinary' && cursorType
        ? await ProcessedRows.load(this.pluginState, collector, { startsOver: kind !== 'incremental' })
        : undefined;
  }

  // Tasks

  /** Saves and returns a new generation. Rows that are read under it win over all rows that were read before. */
  async nextGeneration(): Promise<number> {
    const generation = await this.lease.nextGeneration(
      this.setup.saved.key,
      Math.max(Date.now(), this.generationFloor),
    );
    this.generations.push(generation);
    return generation;
  }

  /** Makes every later generation at least this one. */
  raiseGenerationFloor(floor: number): void {
    this.generationFloor = Math.max(this.generationFloor, floor);
  }

  /** Returns what the StateCollector of a task that starts now must know of the state. */
  async beginAttempt(task: TrackedTask): Promise<Pick<CollectRequest, 'cursor' | 'delivered' | 'processed'>> {
    const { cursor, collector } = this.setup;
    if (task.kind === 'plan') {
      const { cursorType: type, bound, overlap } = this.plan;
      return {
        cursor: cursor && type && { field: cursor.field, type, bound, overlap },
        delivered: this.running!.fingerprints.delivered,
        processed: this.processedRows?.beginAttempt(),
      };
    }
    this.processedRows = undefined;
    if (task.kind === 'repair' || !this.isStateful || !cursor) return {};

    // A corrected reject lies in the next window too, and the stateful nodes must know then that they have had it.
    this.processedRows = await ProcessedRows.load(this.pluginState, collector, { startsOver: false });
    const plan = findPlan(this.current, 'ordinary');
    const overlap = plan ? (plan.from ?? plan.overlap) : windowStart(cursorWatermark(this.current), cursor);
    return { cursor: { field: cursor.field, type: cursor.type, overlap }, processed: '' };
  }

  /** Takes in batches that every writer has stored. The next checkpoint saves them. */
  record(task: TrackedTask, { progress, pluginState, populated }: Acknowledgement): RecordedProgress[] {
    for (const endpoint of populated) this.updateDestination(endpoint, { populated: true });
    this.pluginState.hold(pluginState);

    return progress.map((reported) => {
      // Plugin state that has counted a row must not be saved with a position from which that row is read again.
      const each = this.isStateful && reported.repeats ? { ...reported, position: undefined } : reported;
      const unchangedRejects = this.deadLetters.record(each, { keepsStatus: task.kind === 'rejects' });
      this.processedRows?.hold(each.processed);
      if (task.kind === 'plan') {
        this.current = withPlan(this.current, advanceTask(this.plan, task.index, each));
        this.running!.fingerprints.record(each.fingerprints);
      }
      if (each.position !== undefined) {
        if (task.kind === 'plan') this.processedRows?.release();
        this.pluginState.release();
      }
      return { ...each, unchangedRejects };
    });
  }

  completeTask(task: TrackedTask): void {
    if (task.kind === 'plan') {
      this.current = withPlan(this.current, completeTask(this.plan, task.index));
      this.processedRows?.release();
    } else this.processedRows?.releaseOutsidePlan();
    this.pluginState.release();
  }

  /** Forgets the plugin state that a failed task has set since its last position. Those rows will be read again. */
  rollBackAttempt(): void {
    this.pluginState.discard();
  }

  /** A failed attempt may have written rows that it never reported, so no earlier fingerprint can be trusted. */
  dropFingerprints(): void {
    this.running?.fingerprints.clear();
  }

  getPluginState(owner: string, keys: readonly string[]): Promise<PluginStateEntry[]> {
    return this.pluginState.get(owner, keys);
  }

  /** Saves at once what the nodes have set while they opened. */
  savePluginState(entries: readonly PluginStateEntry[]): Promise<void> {
    this.pluginState.hold(entries);
    this.pluginState.release();
    return this.checkpoint();
  }

  // Other changes. The next save includes them.

  clearRejects(keys: string[]): void {
    this.deadLetters.record({ rejects: [], resolved: keys }, { keepsStatus: true });
  }

  updateDestination(endpoint: Endpoint, change: Partial<DestinationRecord>): void {
    this.current = updateDestination(this.current, endpoint, change);
  }

  /** Does nothing for a destination that is not audited. */
  updateAudit(endpoint: Endpoint, change: Partial<AuditProgress>): void {
    const { audit } = destinationRecord(this.current, endpoint);
    if (audit) this.updateDestination(endpoint, { audit: { ...audit, ...change } });
  }

  setOldRowsRetired(isRetired: boolean): void {
    this.current = { ...this.current, oldRowsRetired: isRetired || undefined };
  }

  // Saving

  /** Saves the progress so far. It drops the fingerprints, since rows may be written next. */
  checkpoint(): Promise<void> {
    return this.save('progress', { ...this.current, inFlight: true });
  }

  /**
   * Saves that the rows of these keys are about to be written outside a plan. Without a watermark, the stream is then
   * only partly loaded. `fields` are those of the key.
   */
  beginRepair(keys: readonly string[], fields: readonly string[]): Promise<void> {
    const { collector } = this.setup;
    if (this.fingerprints !== undefined)
      this.setAsideFingerprints = collector.fingerprints(this.fingerprints);
    this.setAsideFingerprints?.forget(collector.removalsFor(keys, fields));
    this.current = { ...this.current, partlyLoaded: this.current.watermark === null };
    return this.checkpoint();
  }

  /** Saves that some work after a plan has succeeded, with what is then still pending. */
  saveAfterPlan(
    pending: Pick<StreamState, 'missingRowsPending' | 'reconcilePending'>,
    { keepsFingerprints = false } = {},
  ): Promise<void> {
    return this.saveFinished(
      { ...this.current, ...pending },
      keepsFingerprints ? this.fingerprints : undefined,
    );
  }

  /**
   * Saves the audit's progress between two repairs, when no write is under way. The caller has checked that the rejects
   * are within the error limit. It takes the place of the run's last commit, so that a run leaves one revision.
   */
  saveAuditProgress(): Promise<void> {
    return this.saveFinished(
      this.current,
      this.fingerprints ?? this.setAsideFingerprints?.toString(),
      this.lastFinished,
    );
  }

  /** Saves that the run has stopped with no written row beyond its positions. */
  saveCleanStop(): Promise<void> {
    return this.save('progress', { ...this.current, inFlight: true, stoppedCleanly: true });
  }

  private async saveFinished(
    finished: StreamState,
    fingerprints: Fingerprints | undefined,
    supersedes?: number,
  ): Promise<void> {
    const state = { ...finished, inFlight: undefined };
    // While another plan is unfinished its rejects must go on blocking, so a finished backfill cannot tolerate them.
    const tolerate = state.plans.length === 0;
    const dropsCheckpoints = this.setup.hidesKey;
    await this.save('run', state, { tolerate, fingerprints, dropsCheckpoints, supersedes });
    this.lastFinished = (await this.head)!;
    this.current = state;
    if (tolerate) this.deadLetters.tolerate();
  }

  /**
   * Writes one revision in one transaction. Saves run in order, and each names the revision that it replaces. After one
   * fails all later ones fail too, because they would save positions without the rejects that the failed one held.
   */
  private async save(
    reason: RevisionReason,
    state: StreamState,
    extras: Pick<StreamCommit, 'tolerate' | 'fingerprints' | 'dropsCheckpoints' | 'supersedes'> = {},
  ): Promise<void> {
    const { saved, stateOwners: owners, maxPluginStateBytes: maxBytes } = this.setup;
    const { entries, clearsStored, confirm } = this.pluginState.takeChanges();
    const parts = {
      ...this.deadLetters.takeChanges(),
      ...extras,
      clearsPluginState: clearsStored,
      pluginState: { entries, maxBytes, owners },
    };
    this.fingerprints = extras.fingerprints;
    this.isInFlight = state.inFlight === true;
    this.head = this.head.then(async (head) => {
      const [revision] = await this.lease.commit([
        { ...nextRevision({ key: saved.key, head }, reason, state), ...parts },
      ]);
      return revision!;
    });
    await this.head;
    confirm();
    // This is outside the order of the saves, so a slow or failed write of the copy holds back no later checkpoint.
    await this.lease.awaitCopy?.([saved.key]);
  }
}
