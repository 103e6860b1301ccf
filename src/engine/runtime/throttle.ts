import type { Job } from '../../job/job.js';
import type { ReadRequest } from '../../plugin/reader.js';
import { pauseFor } from './abort.js';

/** Unused allowance is kept for this many milliseconds, to make up for the time between batches. */
const CREDIT = 500;
const BATCHES_PER_SECOND = 4;

/** The speed limit of a whole job. Each batch is paid for before it passes. */
export class Throttle {
  private paidUntil: number | undefined;

  constructor(private readonly speed: Job['speed']) {}

  get isActive(): boolean {
    return this.speed.records !== undefined || this.speed.bytes !== undefined;
  }

  /** Small enough that the flow is even. */
  get batchLimit(): ReadRequest['batchLimit'] {
    const share = (rate: number | undefined): number | undefined =>
      rate && Math.ceil(rate / BATCHES_PER_SECOND);
    return this.isActive ? { records: share(this.speed.records), bytes: share(this.speed.bytes) } : undefined;
  }

  async wait(records: number, bytes: number, stop: AbortSignal): Promise<void> {
    const now = performance.now();
    const seconds = Math.max(
      records / (this.speed.records ?? Infinity),
      bytes / (this.speed.bytes ?? Infinity),
    );
    this.paidUntil = Math.max(this.paidUntil ?? now, now - CREDIT) + seconds * 1000;
    await pauseFor(Math.max(0, this.paidUntil - now), stop);
  }
}
