import pLimit from 'p-limit';
import { addTo, type Fingerprints } from '../../plugin/state/collector.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { StreamCommit, RevisionReason } from '../../plugin/state/store.js';
import { Areas } from '../../state/manager/plugin-state.js';
import { DeadLetters } from '../../state/manager/dead-letters.js';
import { Ledger } from '../../state/store/revisions.js';
import { exchangeShared } from '../../state/store/shared-state.js';
import { type StreamState, withDestinations } from '../../state/schema.js';
import { type Assignment, taskFor } from './task-builder.js';
import { retryPolicy } from '../runtime/context.js';
import type { Coordinator } from './coordinator.js';
import { replayError, replayHazardOf } from '../inspect/checks/duplicates.js';
import { areaOwners } from '../inspect/projection.js';
import { hidesKey } from '../inspect/hiding/hidden-keys.js';
import type { Inspection } from '../inspect/inspect.js';
import { type Prepared, prepare } from './prepare-targets.js';
import { addByNode, type StreamResult } from '../runtime/result.js';
import { retrying } from '../runtime/retry.js';
import { Retirement } from './retirement.js';
import type { Progress, Report, TaskLink } from '../task/protocol.js';

/** The coordinator's side of writing one stream: it holds the state, and sends out tasks. */
export class StreamRun {
  state: StreamState;
  /** Whether rows may have been written that the state does not know of. */
  isReplay: boolean;
  /** Whether resuming from the saved positions could send a row that a destination has already. */
  private mayRepeatRows: boolean;
  readonly areas: Areas;
  readonly retirement: Retirement;
  private readonly ledger: Ledger;
  private readonly oneAtATime = pLimit(1);

  private constructor(
    readonly coordinator: Coordinator,
    readonly inspection: Inspection,
    readonly result: StreamResult,
    readonly deadLetters: DeadLetters,
    readonly prepared: Prepared,
  ) {
    const { state, saved, isStateful } = inspection;
    const created = withDestinations(state, (index) => ({ endpoint: prepared.endpoints[index]! }));
    this.state = { ...created, remembers: isStateful || undefined, stoppedCleanly: undefined };
    this.mayRepeatRows =
      state.plans.length > 0 &&
      !state.stoppedCleanly &&
      inspection.targets.some(({ destination }) => !destination.empty);
    this.isReplay = saved.state.inFlight ?? saved.state.plans.length > 0;
    this.areas = new Areas(coordinator.store, saved.key, !(state.remembers && isStateful));
    this.ledger = new Ledger(coordinator.lease, saved.key, saved.head);
    this.retirement = new Retirement(this);
  }

  /** The first step that changes anything: it creates what the destinations lack. */
  static async begin(
    coordinator: Coordinator,
    inspection: Inspection,
    result: StreamResult,
  ): Promise<StreamRun> {
    await coordinator.recordStart();
    const prepared = await prepare(coordinator, inspection);
    const deadLetters = new DeadLetters(await coordinator.store.rejects(inspection.saved.key));
    const delivery = new StreamRun(coordinator, inspection, result, deadLetters, prepared);
    // This drops the mark of a clean stop before the first write, so that a crash does not pass for one.
    if (inspection.state.stoppedCleanly) await delivery.checkpoint();
    return delivery;
  }

  /** Records a clean stop, which lets the next run resume into a destination that would keep a row twice. */
  async end(): Promise<void> {
    const isNeeded =
      this.state.plans.length > 0 && this.inspection.targets.some((each) => replayHazardOf(each) !== null);
    if (!isNeeded || this.mayRepeatRows) return;
    // Without this mark the next run is only more careful, so a failure here must not hide why the run ended.
    await this.save('progress', { ...this.state, inFlight: true, stoppedCleanly: true }).catch(
      () => undefined,
    );
  }

  get errorLimit(): { records?: number; ratio?: number } {
    const records = this.coordinator.options.errorLimit;
    return records === undefined ? this.inspection.pipeline.errorLimit : { records };
  }

  /** Saves the state as it is now, in one transaction with the rejects that it has passed and the private areas. */
  checkpoint(): Promise<void> {
    return this.save('progress', { ...this.state, inFlight: true });
  }

  /**
   * Saves the state after a finished plan. Its rejects are tolerated from now on, unless another plan is
   * unfinished: a large backfill must not wave through the rejects that hold the watermark back.
   */
  async commit(finished: StreamState, fingerprints: Fingerprints | undefined): Promise<void> {
    const state = { ...finished, inFlight: undefined };
    const tolerate = state.plans.length === 0;
    const dropsCheckpoints = hidesKey(this.inspection.shapes.values());
    await this.save('run', state, { tolerate, fingerprints, dropsCheckpoints });
    this.state = state;
    if (tolerate) this.deadLetters.tolerate();
  }

  warn(text: string): void {
    const warning = this.coordinator.job.redact(text);
    if (this.result.warnings.includes(warning)) return;
    this.result.warnings.push(warning);
    this.coordinator.observer.log('warn', warning, { stream: this.result.stream });
  }

  /** Runs one task to its end, through outages. Rejects with `stop`'s reason if that ends it first. */
  async dispatch(assignment: Assignment, stop: AbortSignal): Promise<void> {
    const { coordinator, result } = this;
    const policy = retryPolicy({ ...coordinator, stop }, this.inspection.pipeline.retry, result.stream);
    let attempts = 0;
    await retrying(policy, async (reached) => {
      stop.throwIfAborted();
      if (attempts++ > 0) {
        result.retries++;
        this.isReplay = true;
        assignment.onFailedAttempt?.();
      }
      let hasRowsPastPosition = false as boolean;
      let wasStopped = false;
      const link = this.linkFor(stop, (report) => {
        for (const { position, repeats, counts } of this.record(report, assignment)) {
          reached(position);
          const isExact = position !== undefined && !repeats;
          hasRowsPastPosition = !isExact && (hasRowsPastPosition || counts.written > 0);
        }
      });
      try {
        while (!(await coordinator.executor.run(await taskFor(this, assignment), link, stop))) {
          wasStopped = stop.aborted;
          stop.throwIfAborted();
          this.isReplay = true;
        }
      } catch (error) {
        this.areas.discard();
        const { kind, code, message } = SyncError.from(error);
        // A task that is stopped, or whose reader fails, finishes its write. After any other failure it is in doubt.
        const mayRepeatRows = hasRowsPastPosition || !(wasStopped || code === 'read-failed');
        this.mayRepeatRows ||= mayRepeatRows;
        // What fails while it is being stopped has failed because of that.
        stop.throwIfAborted();
        const wouldRetry = kind === 'transient' && mayRepeatRows;
        throw (wouldRetry ? replayError(coordinator, this.inspection, message) : undefined) ?? error;
      }
      // In one step, so that no checkpoint has the one without the other.
      assignment.onDone?.();
      this.areas.release();
    });
    // Documents that are sent by key belong to no plan, so their old rows are retired here.
    if (!assignment.isPlanned) await this.retirement.retire();
  }

  private linkFor(stop: AbortSignal, report: TaskLink['report']): TaskLink {
    const { job, notes, throttle } = this.coordinator;
    return {
      report,
      revise: (writer, change) => this.oneAtATime(() => this.revise(writer, change)),
      admit: (records, bytes) => throttle.admit(records, bytes, stop),
      recall: (node, keys) => this.areas.recall(node, keys),
      save: (entries) => {
        this.areas.hold(entries);
        this.areas.release();
        return this.checkpoint();
      },
      exchange: (key, swap) => exchangeShared(notes, job.name, key, swap),
    };
  }

  private save(
    reason: RevisionReason,
    state: StreamState,
    extras?: Pick<StreamCommit, 'tolerate' | 'fingerprints' | 'dropsCheckpoints'>,
  ): Promise<void> {
    const maxBytes = this.coordinator.job.state.maxAreaBytes;
    return this.areas.save((entries, forgets) =>
      this.ledger.commit(reason, state, {
        ...this.deadLetters.takeChanges(),
        ...extras,
        clearsPluginState: forgets,
        pluginState: { entries, maxBytes, owners: areaOwners(this.inspection) },
      }),
    );
  }

  /** Returns what the report has collected, with only the positions that can be resumed from. */
  private record(report: Report, assignment: Assignment): Progress[] {
    const { result, coordinator, inspection, areas } = this;
    addTo(result.converted, report.converted);
    addTo(result.times, report.times);
    addByNode(result.steps, report.steps);
    if (inspection.targets.length > 1) addByNode(result.writers, report.writers);
    result.deleted += report.deleted;
    if (Object.values(report.writers).some(({ written }) => written > 0)) this.retirement.didWrite();
    for (const warning of report.warnings) this.warn(warning);

    this.state = withDestinations(this.state, (index) => {
      // A deletion does not show that the destination has rows.
      const { written = 0, deleted = 0 } = report.writers[inspection.targets[index]!.node.name] ?? {};
      return written > deleted && { populated: true };
    });
    areas.hold(report.areas);

    return report.collected.map((each) => {
      const rejects = each.rejects.map((reject) => ({
        ...reject,
        reason: coordinator.job.redact(reject.reason),
      }));
      const repeats = this.deadLetters.record(
        { ...each, rejects },
        coordinator.run,
        assignment.retriesRejects,
      );
      addTo(result, each.counts);
      addTo(result, { rejected: -repeats, unchanged: repeats });
      coordinator.observer.progress(each.counts.read, 0);

      // State that has counted a row cannot be saved with a position from which that row is read again.
      const collected = inspection.isStateful && each.repeats ? { ...each, position: undefined } : each;
      if (collected.position !== undefined) areas.release();
      assignment.onCollected?.(collected);
      return collected;
    });
  }

  private async revise(writer: string, change: Json): Promise<Json> {
    const { layouts } = this.prepared;
    const { destination } = this.inspection.targets.find(({ node }) => node.name === writer)!;
    layouts.set(writer, (await destination.revise?.(change)) ?? layouts.get(writer)!);
    return layouts.get(writer)!;
  }
}
