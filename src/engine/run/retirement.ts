// Some destinations cannot replace every old row as they write the new one. They retire the rest in one step, before
// the engine commits. A crash before that step leaves the plan unfinished, so the next run makes up for it.
import { retryPolicy } from '../runtime/context.js';
import type { StreamRun } from './stream-run.js';
import { canLookUp } from './rejects.js';
import { retrying } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION, type Task } from '../task/protocol.js';

export class Retirement {
  /** The lowest generation that may have left old rows beside its own. It is 0 if an earlier run may have. */
  private since: number | undefined;
  private hasWritten = false;
  /** Whether each task so far belongs to a load that reads every key once. */
  private isPlainLoad = true;

  constructor(private readonly delivery: StreamRun) {
    if (delivery.isReplay || !delivery.state.oldRowsRetired) this.since = 0;
  }

  /** Called before each attempt at a task. */
  willRun(generation: number, { kind, window }: Pick<Task['run'], 'kind' | 'window'>): void {
    this.since = Math.min(this.since ?? generation, generation);
    this.isPlainLoad &&= (kind === 'first' || kind === 'full') && window.from === undefined;
  }

  didWrite(): void {
    this.hasWritten = true;
  }

  /**
   * Waits for the last save of a plan. If that fails, another run may have taken the lock and finished before this one's
   * last rows arrived. No later run would know of those rows, so the old rows of all documents are retired now.
   */
  async guard(saving: Promise<void>): Promise<void> {
    try {
      await saving;
    } catch (error) {
      const { coordinator, inspection } = this.delivery;
      if (!coordinator.options.dryRun)
        await Promise.allSettled(
          inspection.targets.map(async ({ destination }) => destination.retireOldRows?.(0n)),
        );
      throw error;
    }
  }

  /** Does nothing after an idle run, or after an undisturbed load into an empty destination. */
  async retire(): Promise<void> {
    const { delivery, since } = this;
    const { coordinator, inspection, isReplay } = delivery;
    const targets = inspection.targets.filter(({ destination }) => destination.retireOldRows !== undefined);
    // While nothing is retired, old rows pile up. A later run that retires again must look at all of them.
    if (targets.length === 0) delivery.state = { ...delivery.state, oldRowsRetired: undefined };
    if (targets.length === 0 || since === undefined || coordinator.options.dryRun) return;

    const policy = retryPolicy(coordinator, inspection.pipeline.retry, inspection.label);
    for (const { destination, shape } of targets) {
      // A file, or a step that makes the key, can give one key twice.
      const hasEachKeyOnce = this.isPlainLoad && canLookUp(inspection) && !shape.keyIsDerived;
      const hasNoOldRows = destination.empty && hasEachKeyOnce;
      const mayHaveWritten = this.hasWritten || since === 0;
      if (isReplay || (mayHaveWritten && !hasNoOldRows))
        await retrying(policy, () => destination.retireOldRows!(BigInt(since) * BATCHES_PER_GENERATION));
    }
    this.since = undefined;
    this.hasWritten = this.isPlainLoad = false;
    delivery.state = { ...delivery.state, oldRowsRetired: true };
  }
}
