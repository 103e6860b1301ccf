import { Batch } from '../../src/plugin/index.js';
import { BsonView, Walker } from '../common/bson/view.js';
import { encodeKey, type KeyFields } from '../common/read/keys.js';
import type { DocumentHasher } from './hash.js';

/** The keys of the rejected documents. A reject is resolved when a later state of its document is written. */
export class RejectedKeys {
  private readonly texts = new Set<string>();
  /** A hash is much cheaper to make than a key's text, and rules out nearly every row. */
  private readonly hashes = new Set<number>();
  private readonly copies = new Map<string, number>();

  constructor(
    private readonly keys: KeyFields,
    private readonly hasher: DocumentHasher,
    initial: readonly string[],
  ) {
    for (const text of initial) this.add(text);
  }

  /** The key for a new reject. Equal rows of a stream without a key are numbered, so that each is kept. */
  keyFor(document: Buffer): string {
    const text = this.keys.text(document);
    if (!this.keys.isEmpty) return text;
    const copy = (this.copies.get(text) ?? 0) + 1;
    this.copies.set(text, copy);
    return copy === 1 ? text : encodeKey(Batch.encode({ copy, of: Batch.from([document]).row(0) }));
  }

  has(document: Buffer): boolean {
    return this.texts.size > 0 && this.texts.has(this.keys.text(document));
  }

  add(text: string): void {
    this.texts.add(text);
    this.hashes.add(this.hasher.keyText(text).low);
  }

  /** Removes the keys of the documents in `batch`, and returns those that were rejected before. */
  resolve(batch: Batch): string[] {
    if (this.texts.size === 0) return [];
    const walker = new Walker(new BsonView(batch.bytes));
    const resolved: string[] = [];
    batch.offsets.forEach((start, row) => {
      if (!this.hashes.has(this.hasher.key(walker, start).low)) return;
      const text = this.keys.text(batch.document(row));
      if (this.texts.delete(text)) resolved.push(text);
    });
    return resolved;
  }
}
