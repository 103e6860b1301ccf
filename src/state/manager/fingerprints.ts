import type { CollectorPlugin, FingerprintMap, Fingerprints } from '../../plugin/state/collector.js';

/**
 * A fingerprint is a hash of a document's key and content. Each run reads the end of the last window again, which is
 * called the overlap. Fingerprints let it skip the documents there that were delivered and have not changed.
 */
export class PlanFingerprints {
  private fromLastPlan: FingerprintMap | undefined;
  private forNextPlan: FingerprintMap;

  constructor(
    private readonly collector: CollectorPlugin,
    delivered: Fingerprints | undefined,
  ) {
    this.fromLastPlan = delivered ? collector.fingerprints(delivered) : undefined;
    this.forNextPlan = collector.fingerprints();
  }

  get overflowed(): boolean {
    return this.forNextPlan.overflowed;
  }

  /** What a task that starts now may skip. The documents that other tasks have read in the meantime are left out. */
  get delivered(): Fingerprints | undefined {
    return this.fromLastPlan?.toString();
  }

  get collected(): Fingerprints {
    return this.forNextPlan.toString();
  }

  record(fingerprints: Fingerprints | undefined): void {
    if (!fingerprints) return;
    this.fromLastPlan?.forget(fingerprints);
    this.forNextPlan.merge(fingerprints);
  }

  clear(): void {
    this.fromLastPlan = undefined;
    this.forNextPlan = this.collector.fingerprints();
  }
}
