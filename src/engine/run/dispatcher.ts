import pLimit from 'p-limit';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { addTo, type Reject } from '../../plugin/state/collector.js';
import type { CheckpointManager, RecordedProgress } from '../../state/manager/checkpoint-manager.js';
import { replayError } from '../inspect/checks/duplicates.js';
import { addByNode, addWarning, type StreamResult } from '../runtime/result.js';
import { retry } from '../runtime/retry.js';
import type { Report, Task, TaskLink } from '../task/protocol.js';
import type { Coordinator } from './coordinator.js';
import type { PreparedStream } from './prepare-targets.js';
import { Retirement } from './retirement.js';
import { SchemaEvents } from './schema-events.js';
import { buildTask, keyTaskSource, planTaskSource, type TaskSpec } from './task-builder.js';

type OnProgress = (progress: RecordedProgress) => void;

/**
 * Runs one stream's tasks on the executor, and passes their reports to the `CheckpointManager`.
 *
 * This is also where a lost acknowledgement is handled. A write whose answer never came fails its task with a transient
 * error, and its batch is never reported. The task is then run again from its last acknowledged position, under a new
 * generation. The rows that are sent twice have a higher version the second time, so they replace the first copies.
 */
export class Dispatcher {
  /** Whether resuming from the saved positions could send a row that a destination has already. */
  mayRepeatRows: boolean;
  /** Whether any task has stored or deleted a row. */
  hasWritten = false;
  readonly retirement: Retirement;
  /** Whether rows may have been written that the state does not know of. */
  private isReplay: boolean;
  /** A destination is never asked for two changes at once. */
  private readonly oneChangeAtATime = pLimit(1);
  private readonly schemaEvents: SchemaEvents;

  constructor(
    private readonly coordinator: Pick<
      Coordinator,
      'context' | 'executor' | 'throttle' | 'stateManager' | 'writeGuard'
    >,
    private readonly inspection: PreparedStream,
    private readonly checkpoints: CheckpointManager,
    private readonly result: StreamResult,
  ) {
    const { state, saved, targets } = inspection;
    const hasRows = targets.some(({ destination }) => !destination.empty);
    this.mayRepeatRows = state.plans.length > 0 && !state.stoppedCleanly && hasRows;
    this.isReplay = saved.state.inFlight ?? saved.state.plans.length > 0;
    this.retirement = new Retirement(inspection, checkpoints, this.isReplay);
    this.schemaEvents = new SchemaEvents(coordinator.context, inspection, result);
  }

  /** Runs one task to its end, through outages. It rejects with the reason of `stop` if that ends the task first. */
  async run(spec: TaskSpec, stop: AbortSignal, onProgress?: OnProgress): Promise<void> {
    let attempts = 0;
    await retry({ ...this.inspection.retryPolicy, stop }, (reached) => {
      stop.throwIfAborted();
      if (attempts++ > 0) {
        this.result.retries++;
        this.isReplay = true;
        if (spec.kind === 'plan') this.checkpoints.dropFingerprints();
      }
      return this.attempt(spec, stop, (progress) => {
        reached(progress.position);
        onProgress?.(progress);
      });
    });
    // Documents that are sent by key belong to no plan, so no commit will retire their old rows.
    if (spec.kind !== 'plan') await this.retirement.retire();
  }

  private async attempt(spec: TaskSpec, stop: AbortSignal, onProgress: OnProgress): Promise<void> {
    const { context, executor } = this.coordinator;
    // Whether acknowledged rows lie beyond the last position, so that resuming there would send them again.
    let hasRowsPastPosition = false as boolean;
    let wasStopped = false;
    const link = this.createLink(stop, (report) => {
      for (const progress of this.record(spec, report)) {
        const isExactPosition = progress.position !== undefined && !progress.repeats;
        hasRowsPastPosition = !isExactPosition && (hasRowsPastPosition || progress.counts.written > 0);
        onProgress(progress);
      }
    });

    try {
      // False without a stop means that the executor wants the task again, from its last position.
      while (!(await executor.run(await this.nextTask(spec), link, stop))) {
        wasStopped = stop.aborted;
        stop.throwIfAborted();
        this.isReplay = true;
      }
    } catch (error) {
      this.checkpoints.rollBackAttempt();
      const { kind, code, message } = SyncError.from(error);
      // A task that is stopped, or whose reader fails, finishes its write. After any other failure that write is in doubt.
      const isWriteInDoubt = !wasStopped && code !== 'read-failed';
      const retryMayRepeatRows = hasRowsPastPosition || isWriteInDoubt;
      this.mayRepeatRows ||= retryMayRepeatRows;
      // An error during a stop is reported as the stop.
      stop.throwIfAborted();
      // A destination that does not replace rows by key would keep them twice, so the task is not tried again there.
      const refusal =
        kind === 'transient' && retryMayRepeatRows
          ? replayError(context, this.inspection, message)
          : undefined;
      throw refusal ?? error;
    }
    this.checkpoints.completeTask(spec);
  }

  /** Every attempt gets a generation of its own, which is saved before it reads. So what is read later wins. */
  private async nextTask(spec: TaskSpec): Promise<Task> {
    const { checkpoints, isReplay } = this;
    const { context, throttle, stateManager } = this.coordinator;
    const generation = await checkpoints.nextGeneration();
    const collect = await checkpoints.beginAttempt(spec);
    const task = buildTask(this.inspection, context.options, spec, {
      runId: stateManager.runId,
      generation,
      isReplay,
      source:
        spec.kind === 'plan'
          ? planTaskSource(checkpoints.plan, spec.index, throttle.batchLimit)
          : keyTaskSource(spec.input),
      collect,
      rejectedKeys: checkpoints.rejects.keys,
      throttled: throttle.isActive,
    });
    this.retirement.onTaskStart(task);
    return task;
  }

  /** Adds a report to the state, and to the stream's result. */
  private record(spec: TaskSpec, report: Report): RecordedProgress[] {
    const { context } = this.coordinator;
    const { result, inspection } = this;
    addTo(result.converted, report.converted);
    this.schemaEvents.addOverflows(report.overflows);
    for (const warning of report.warnings) addWarning(context, result, warning);
    if (Object.values(report.writers).some(({ written }) => written > 0)) {
      this.hasWritten = true;
      this.retirement.onWrite();
    }

    const redact = (reject: Reject): Reject => ({ ...reject, reason: context.job.redact(reject.reason) });
    const recorded = this.checkpoints.record(spec, {
      progress: report.progress.map((each) => ({ ...each, rejects: each.rejects.map(redact) })),
      pluginState: report.pluginState,
      populated: inspection.targets.flatMap(({ node, destination }) => {
        // A deletion does not show that the destination has rows.
        const { written = 0, deleted = 0 } = report.writers[node.name] ?? {};
        return written > deleted ? destination.endpoint : [];
      }),
    });
    if (!spec.isUncounted) this.count(report, recorded);
    return recorded;
  }

  private count(report: Report, recorded: RecordedProgress[]): void {
    const { result, inspection } = this;
    addTo(result.times, report.times);
    addByNode(result.steps, report.steps);
    if (inspection.targets.length > 1) addByNode(result.writers, report.writers);
    result.deleted += report.deleted;
    for (const { counts, unchangedRejects } of recorded) {
      addTo(result, counts);
      addTo(result, { rejected: -unchangedRejects, unchanged: unchangedRejects });
      this.coordinator.context.observer.progress(counts.read, 0);
    }
  }

  private createLink(stop: AbortSignal, report: TaskLink['report']): TaskLink {
    const { throttle, stateManager, writeGuard } = this.coordinator;
    return {
      report,
      beforeRows: () => writeGuard.beforeRows(this.inspection.saved.key),
      revise: (writer, change) => this.oneChangeAtATime(() => this.revise(writer, change)),
      throttle: (records, bytes) => throttle.wait(records, bytes, stop),
      getState: (owner, keys) => this.checkpoints.getPluginState(owner, keys),
      saveState: (entries) => this.checkpoints.savePluginState(entries),
      compareAndSwap: (key, swap) => stateManager.compareAndSwapShared(key, swap),
    };
  }

  private async revise(writer: string, change: Json): Promise<Json> {
    const target = this.inspection.targets.find(({ node }) => node.name === writer)!;
    try {
      target.layout = (await target.destination.revise?.(change)) ?? target.layout;
    } finally {
      this.schemaEvents.takeColumnChanges();
    }
    return target.layout;
  }
}
