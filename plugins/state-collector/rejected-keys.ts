import { Batch } from '../../src/plugin/index.js';
import { BsonView, Walker } from '../common/bson/view.js';
import type { Keys } from '../common/read/keys.js';

/** The keys of rejected documents, watched so that a reject clears when a later state of it lands. */
export class RejectedKeys {
  private readonly texts = new Set<string>();
  /** Spares nearly every row the making of its key's text. */
  private readonly hashes = new Set<number>();
  private readonly copies = new Map<string, number>();

  constructor(
    private readonly keys: Keys,
    initial: readonly string[],
  ) {
    for (const text of initial) this.add(text);
  }

  /** The key for a new reject. Equal rows of a stream without a key are numbered, so that each is kept. */
  keyFor(document: Buffer): string {
    const text = this.keys.text(document);
    if (!this.keys.isNone) return text;
    const copy = (this.copies.get(text) ?? 0) + 1;
    this.copies.set(text, copy);
    return copy === 1
      ? text
      : Batch.from([{ copy, of: Batch.from([document]).row(0) }]).bytes.toString('base64');
  }

  has(document: Buffer): boolean {
    return this.texts.size > 0 && this.texts.has(this.keys.text(document));
  }

  add(text: string): void {
    this.texts.add(text);
    this.hashes.add(this.keys.hashOfText(text).low);
  }

  /** Stops watching the documents in `batch`, and returns the keys of those that were watched. */
  resolve(batch: Batch): string[] {
    if (this.texts.size === 0) return [];
    const walker = new Walker(new BsonView(batch.bytes));
    const resolved: string[] = [];
    batch.offsets.forEach((start, row) => {
      if (!this.hashes.has(this.keys.hash(walker, start).low)) return;
      const text = this.keys.text(batch.document(row));
      if (this.texts.delete(text)) resolved.push(text);
    });
    return resolved;
  }
}
