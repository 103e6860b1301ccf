import type { Batch } from '../../src/plugin/index.js';
import { Source, Walker } from '../common/bson.js';
import type { Keys } from './keys.js';

/** The keys of rejected documents, watched so that a reject clears when a later state of it lands. */
export class RejectedKeys {
  private readonly texts = new Set<string>();
  /** Spares nearly every row the making of its key's text. */
  private readonly hashes = new Set<number>();

  constructor(
    private readonly keys: Keys,
    initial: readonly string[],
  ) {
    for (const text of initial) this.add(text);
  }

  add(text: string): void {
    this.texts.add(text);
    this.hashes.add(this.keys.hashOfText(text).low);
  }

  /** Stops watching the documents in `batch`, and returns the keys of those that were watched. */
  resolve(batch: Batch): string[] {
    if (this.texts.size === 0) return [];
    const walker = new Walker(new Source(batch.bytes));
    const resolved: string[] = [];
    batch.offsets.forEach((start, row) => {
      if (!this.hashes.has(this.keys.hash(walker, start).low)) return;
      const text = this.keys.text(batch.document(row));
      if (this.texts.delete(text)) resolved.push(text);
    });
    return resolved;
  }
}
