import type { CollectorPlugin, FingerprintMap, Fingerprints } from '../../plugin/state/collector.js';

/** A stream's fingerprints through one plan: those it started with, and those that the next plan will get. */
export class PlanFingerprints {
  private known: FingerprintMap | undefined;
  private next: FingerprintMap;

  constructor(
    private readonly plugin: CollectorPlugin,
    delivered: Fingerprints | undefined,
    collected?: Fingerprints,
  ) {
    this.known = delivered ? plugin.fingerprints(delivered) : undefined;
    this.next = plugin.fingerprints(collected);
  }

  get overflowed(): boolean {
    return this.next.overflowed;
  }

  /** For a task that starts now: without the documents that other tasks have read meanwhile. */
  get delivered(): Fingerprints | undefined {
    return this.known?.toString();
  }

  get collected(): Fingerprints {
    return this.next.toString();
  }

  record(fingerprints: Fingerprints | undefined): void {
    if (!fingerprints) return;
    this.known?.forget(fingerprints);
    this.next.merge(fingerprints);
  }

  /** A failed attempt may have written rows that nobody heard of, so no earlier fingerprint can be trusted. */
  distrust(): void {
    this.known = undefined;
    this.next = this.plugin.fingerprints();
  }
}
