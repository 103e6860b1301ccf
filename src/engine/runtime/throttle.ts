import type { Job } from '../../job/job.js';
import type { Batch } from '../../plugin/batch.js';
import type { ReadRequest } from '../../plugin/reader.js';
import { pauseFor } from './abort.js';

/** Unused allowance is kept for this many milliseconds, to make up for the time between batches. */
const MAX_CREDIT = 500;
const BATCHES_PER_SECOND = 4;

/** The speed limit of a whole job. Each batch waits for its own share of time before it passes. */
export class Throttle {
  /** The time until which the batches so far have used up the limit. */
  private usedUntil: number | undefined;

  constructor(private readonly speed: Job['speed']) {}

  get isActive(): boolean {
    return this.speed.records !== undefined || this.speed.bytes !== undefined;
  }

  /** Keeps batches small enough for an even flow. */
  get batchLimit(): ReadRequest['batchLimit'] {
    const share = (rate: number | undefined): number | undefined =>
      rate && Math.ceil(rate / BATCHES_PER_SECOND);
    return this.isActive ? { records: share(this.speed.records), bytes: share(this.speed.bytes) } : undefined;
  }

  /** Waits for a batch's share of time, if there is a limit. */
  async pass(batch: Batch, stop: AbortSignal): Promise<void> {
    if (this.isActive) await this.wait(batch.length, batch.bytes.length, stop);
  }

  async wait(records: number, bytes: number, stop: AbortSignal): Promise<void> {
    const now = performance.now();
    const seconds = Math.max(
      records / (this.speed.records ?? Infinity),
      bytes / (this.speed.bytes ?? Infinity),
    );
    this.usedUntil = Math.max(this.usedUntil ?? now, now - MAX_CREDIT) + seconds * 1000;
    await pauseFor(Math.max(0, this.usedUntil - now), stop);
  }
}
