import { Hash } from '../common/bson/hash.js';
import { BsonView, encodePath, Walker } from '../common/bson/view.js';
import { decodeKey, type KeyFields } from '../common/read/keys.js';

/** Hashes the key and the content of documents. Each call overwrites the `Hash` that the last call returned. */
export class DocumentHasher {
  private readonly hash = new Hash();
  private readonly writtenNames: Buffer[] | undefined;

  /** `writtenFields` are the top-level fields that reach the destination. Undefined means all. */
  constructor(
    private readonly keys: KeyFields,
    writtenFields: readonly string[] | undefined,
  ) {
    this.writtenNames = writtenFields && encodePath(...new Set(writtenFields));
  }

  /** In a stream without a key, the whole document is the key. */
  key(walker: Walker, start: number): Hash {
    const { source } = walker;
    const hash = this.hash.reset();
    if (this.keys.isEmpty) hash.add(source.view, start, source.documentEnd(start));
    for (const path of this.keys.paths) {
      if (walker.find(start, path)) hash.add(source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  /** The same as `key`, for the text of a key. */
  keyText(text: string): Hash {
    return this.key(new Walker(new BsonView(decodeKey(text))), 0);
  }

  /** Covers only the written fields, so it does not matter whether the reader left the others out. */
  content(walker: Walker, start: number): Hash {
    const { source } = walker;
    const hash = this.hash.reset();
    if (!this.writtenNames) return hash.add(source.view, start, source.documentEnd(start)).finish();
    walker.enter(start);
    while (walker.next()) {
      if (this.writtenNames.some((name) => walker.isNamed(name)))
        hash.add(source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  /** The hash of the content in hexadecimal, as a reject stores it. */
  contentDigest(document: Buffer): string {
    const { low, high } = this.content(new Walker(new BsonView(document)), 0);
    return [low, high].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
  }
}
