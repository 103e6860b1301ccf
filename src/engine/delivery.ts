import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { addTo, type Collected, type Fingerprints } from '../plugin/collector.js';
import { SyncError } from '../plugin/errors.js';
import type { Json } from '../plugin/json.js';
import { DeadLetters, rejectAllowance } from '../state/dead-letters.js';
import { Ledger } from '../state/ledger.js';
import type { StreamState } from '../state/stream-state.js';
import { retryPolicy } from './context.js';
import { contentFields, type Inspection, selectionOf } from './inspect.js';
import type { StreamResult } from './result.js';
import { retrying } from './retry.js';
import type { Coordinator } from './coordinator.js';
import { BATCHES_PER_GENERATION, type Report, type Task } from './task.js';

/** One task, as the coordinator sees it across its attempts. */
export interface Assignment {
  /** Asked before every attempt, so that a retry starts from the last acknowledged position. */
  describe(): Pick<Task, 'input'> & { collect: Pick<Task['collect'], 'cursor' | 'delivered'> };
  /** Whether it reads stored rejects again, which then keep their status. */
  retriesRejects: boolean;
  onCollected(collected: Collected): void;
  onFailedAttempt?(): void;
}

const MAX_GENERATION = Number(2n ** 64n / BATCHES_PER_GENERATION) - 1_000_000;

/** The coordinator's side of writing one stream: it holds the state, and sends out tasks. */
export class Delivery {
  state: StreamState;
  private readonly ledger: Ledger;
  private readonly oneAtATime = pLimit(1);

  private constructor(
    readonly coordinator: Coordinator,
    readonly inspection: Inspection,
    readonly result: StreamResult,
    readonly deadLetters: DeadLetters,
    private layout: Json,
    private readonly generationFloor: number,
  ) {
    this.state = inspection.state;
    this.ledger = new Ledger(coordinator.lease, inspection.saved.key, inspection.saved.head);
  }

  /** The first step that changes anything: it creates what the destination lacks. */
  static async begin(
    coordinator: Coordinator,
    inspection: Inspection,
    result: StreamResult,
  ): Promise<Delivery> {
    const { store, options } = coordinator;
    const { destination, saved, state, pipeline } = inspection;
    await coordinator.recordStart();
    const policy = retryPolicy(coordinator, pipeline.retry, result.stream);
    const { layout, endpoint } = await retrying(policy, () => destination.prepare());

    const knowsTable =
      state.watermark !== null && !options.adoptState && (await store.generation(saved.key)) !== undefined;
    const greatest =
      knowsTable || destination.empty
        ? undefined
        : await retrying(policy, async () => destination.greatestVersion?.());
    const floor = Number((greatest ?? 0n) / BATCHES_PER_GENERATION) + 1;
    if (floor > MAX_GENERATION) {
      throw new SyncError(
        'permanent',
        `${endpoint.name} holds the version ${greatest!}, and no new row could win over it.`,
        {
          fix: 'Load into a new table.',
        },
      );
    }

    const delivery = new Delivery(
      coordinator,
      inspection,
      result,
      new DeadLetters(await store.rejects(saved.key)),
      layout,
      floor,
    );
    delivery.state = { ...state, identity: { ...state.identity!, destination: endpoint } };
    return delivery;
  }

  get errorLimit(): { records?: number; ratio?: number } {
    const records = this.coordinator.options.errorLimit;
    return records === undefined ? this.inspection.pipeline.errorLimit : { records };
  }

  /** Saves the state as it is now, in one transaction with the rejects that it has passed. */
  checkpoint(): Promise<void> {
    return this.ledger.commit('progress', this.state, this.deadLetters.takeChanges());
  }

  /**
   * Saves the state after a finished plan. Its rejects are tolerated from now on, unless another plan is
   * unfinished: a large backfill must not wave through the rejects that hold the watermark back.
   */
  async commit(state: StreamState, fingerprints: Fingerprints | undefined): Promise<void> {
    const tolerate = state.plans.length === 0;
    await this.ledger.commit('run', state, {
      ...this.deadLetters.takeChanges(),
      tolerate,
      fingerprints,
    });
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
    let reached: Json | undefined;
    await retrying(policy, async (progressed) => {
      stop.throwIfAborted();
      if (attempts++ > 0) {
        result.retries++;
        assignment.onFailedAttempt?.();
      }
      const link = {
        report: (report: Report): void => {
          this.record(report, assignment);
          // Ties that are read again end at the same position, and must not earn more tries.
          for (const { position = reached } of report.collected) {
            if (!isDeepStrictEqual(position, reached)) progressed();
            reached = position;
          }
        },
        revise: (change: Json) => this.revise(change),
        admit: (records: number, bytes: number) => coordinator.throttle.admit(records, bytes, stop),
      };
      const done = await coordinator.executor
        .run(await this.taskFor(assignment), link, stop)
        .catch((error: unknown) => {
          // What fails while it is being stopped has failed because of that.
          stop.throwIfAborted();
          throw error;
        });
      if (!done) throw stop.reason;
    });
  }

  /** Every attempt gets a generation of its own, saved before it reads, so that what is read later wins. */
  private async taskFor(assignment: Assignment): Promise<Task> {
    const { lease, options, throttle } = this.coordinator;
    const { pipeline, stream, saved } = this.inspection;
    const generation = await lease.nextGeneration(saved.key, Math.max(Date.now(), this.generationFloor));
    const { input, collect } = assignment.describe();
    const rejectedKeys = this.deadLetters.keys;
    const allowance = rejectAllowance(this.errorLimit);
    const selection = selectionOf(this.inspection);
    return {
      stream: stream.name,
      reader: pipeline.reader,
      writer: pipeline.writer,
      input,
      selection,
      deletes: pipeline.deletes,
      collect: { ...collect, key: stream.key, fields: contentFields(selection), rejectedKeys },
      layout: this.layout,
      sink: {
        dryRun: options.dryRun ?? false,
        rejectBudget: allowance === null ? null : allowance + rejectedKeys.length,
      },
      generation,
      throttled: throttle.isActive,
    };
  }

  private record(report: Report, assignment: Assignment): void {
    const { result, coordinator } = this;
    addTo(result.converted, report.converted);
    addTo(result.times, report.times);
    result.deleted += report.deleted;
    for (const warning of report.warnings) this.warn(warning);
    for (const collected of report.collected) {
      const rejects = collected.rejects.map((reject) => ({
        ...reject,
        reason: coordinator.job.redact(reject.reason),
      }));
      const repeats = this.deadLetters.record(
        { ...collected, rejects },
        coordinator.run,
        assignment.retriesRejects,
      );
      addTo(result, collected.counts);
      addTo(result, { rejected: -repeats, unchanged: repeats });
      coordinator.observer.progress(collected.counts.read, 0);
      // A deletion does not show that the destination has rows.
      const written = collected.counts.written - report.deleted;
      assignment.onCollected({ ...collected, counts: { ...collected.counts, written } });
    }
  }

  private revise(change: Json): Promise<Json> {
    return this.oneAtATime(async () => {
      this.layout = (await this.inspection.destination.revise?.(change)) ?? this.layout;
      return this.layout;
    });
  }
}
