import type { CheckpointManager } from '../../state/manager/checkpoint-manager.js';
import { canLookUp, type Inspection, type Target } from '../inspect/inspection.js';
import { retry } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION, type Task } from '../task/protocol.js';

/**
 * Some destinations cannot replace every old row as they write the new one, for example when a column of the sorting
 * key has changed. They remove the remaining old rows in one step, called retiring, before the plan is committed. A
 * crash before that step leaves the plan unfinished, so the next run does it.
 */
export class Retirement {
  private readonly targets: Target[];
  /** The lowest generation that may have left old rows beside its own. It is 0 if an earlier run may have left some. */
  private since: number | undefined;
  private hasWritten = false;
  /** Whether every task so far belongs to a load that reads each key once. */
  private isPlainLoad = true;

  constructor(
    private readonly inspection: Inspection,
    private readonly checkpoints: CheckpointManager,
    private isReplay: boolean,
  ) {
    this.targets = inspection.targets.filter(({ destination }) => destination.retireOldRows !== undefined);
    if (isReplay || !checkpoints.state.oldRowsRetired) this.since = 0;
  }

  onTaskStart({ generation, run: { kind, window, isReplay } }: Task): void {
    this.since = Math.min(this.since ?? generation, generation);
    this.isPlainLoad &&= (kind === 'first' || kind === 'full') && window.from === undefined;
    this.isReplay ||= isReplay;
  }

  onWrite(): void {
    this.hasWritten = true;
  }

  /** Does nothing after an idle run, or after an undisturbed load into an empty destination. */
  async retire(): Promise<void> {
    const { inspection, targets, since } = this;
    // Old rows pile up while no destination retires them. A later run that does retire must then look at all rows.
    if (targets.length === 0) this.checkpoints.setOldRowsRetired(false);
    if (targets.length === 0 || since === undefined) return;

    for (const { destination, shape } of targets) {
      // A file, or a step that makes the key, can give one key twice.
      const hasEachKeyOnce = this.isPlainLoad && canLookUp(inspection) && !shape.keyIsDerived;
      const hasNoOldRows = destination.empty && hasEachKeyOnce;
      const mayHaveWritten = this.hasWritten || since === 0;
      if (this.isReplay || (mayHaveWritten && !hasNoOldRows))
        await retry(inspection.retryPolicy, () =>
          destination.retireOldRows!(BigInt(since) * BATCHES_PER_GENERATION),
        );
    }
    this.since = undefined;
    this.hasWritten = this.isPlainLoad = false;
    this.checkpoints.setOldRowsRetired(true);
  }

  /** Retires the old rows of all documents, whenever they were written. It never rejects. */
  async retireAll(): Promise<void> {
    await Promise.allSettled(this.targets.map(async ({ destination }) => destination.retireOldRows!(0n)));
  }
}
