import type { Fingerprints } from '../../src/plugin/index.js';
import type { Walker } from '../common/bson/view.js';
import type { Content } from './content.js';
import { FingerprintTable } from './fingerprint-table.js';
import type { Keys } from '../common/read/keys.js';

/** Tells the documents that are known as they are, and takes the fingerprints for the next run. */
export class Tracker {
  private readonly known: FingerprintTable;

  constructor(
    private readonly keys: Keys,
    private readonly content: Content,
    known: Fingerprints | undefined,
  ) {
    this.known = new FingerprintTable(known);
  }

  /** Adds the document's fingerprint to `entries`, in four words, and tells whether it is unchanged. */
  track(walker: Walker, start: number, inOverlap: boolean, entries: number[]): boolean {
    if (!inOverlap && this.known.isEmpty) return false;
    const { low: keyLow, high: keyHigh } = this.keys.hash(walker, start);
    const isKnown = this.known.has(keyLow, keyHigh);
    if (!isKnown && !inOverlap) return false;

    const { low, high } = this.content.hash(walker, start);
    const unchanged = isKnown && this.known.matches(keyLow, keyHigh, low, high);
    // If this document changes back later in the task, that state must be sent as well.
    if (!unchanged) this.known.set(keyLow, keyHigh, 0, 0);
    if (inOverlap) entries.push(keyLow, keyHigh, low, high);
    else entries.push(keyLow, keyHigh, 0, 0);
    return unchanged;
  }
}
