import type { Fingerprints } from '../../src/plugin/index.js';
import type { Walker } from '../common/bson/view.js';
import { FingerprintTable } from './fingerprint-table.js';
import type { DocumentHasher } from './hash.js';

/** Finds the documents that match a saved fingerprint, and takes the fingerprints for the next run. */
export class ChangeTracker {
  private readonly known: FingerprintTable;

  constructor(
    private readonly hasher: DocumentHasher,
    known: Fingerprints | undefined,
  ) {
    this.known = new FingerprintTable(known);
  }

  /** Adds the document's fingerprint to `entries`, as four words, and returns whether it is unchanged. */
  track(walker: Walker, start: number, inOverlap: boolean, entries: number[]): boolean {
    if (!inOverlap && this.known.isEmpty) return false;
    const { low: keyLow, high: keyHigh } = this.hasher.key(walker, start);
    const isKnown = this.known.has(keyLow, keyHigh);
    if (!isKnown && !inOverlap) return false;

    const { low, high } = this.hasher.content(walker, start);
    const unchanged = isKnown && this.known.matches(keyLow, keyHigh, low, high);
    // Forget the old fingerprint. If the document changes back later in this task, it must be sent again.
    if (!unchanged) this.known.set(keyLow, keyHigh, 0, 0);
    if (inOverlap) entries.push(keyLow, keyHigh, low, high);
    else entries.push(keyLow, keyHigh, 0, 0);
    return unchanged;
  }
}
