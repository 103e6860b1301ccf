import { Batch } from '../../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../bson/view.js';
import { buildDocument } from '../bson/elements.js';
import { Output } from '../bson/output.js';
import { Hash } from '../../state-collector/hash.js';

/** Reads the key fields of documents. */
export class Keys {
  private readonly paths: Buffer[][];
  private readonly hasher = new Hash();

  constructor(fields: readonly string[]) {
    this.paths = fields.map((field) => encodePath(field));
  }

  get isNone(): boolean {
    return this.paths.length === 0;
  }

  /** Without key fields, it is that of the whole document. The result is overwritten by the next call. */
  hash(walker: Walker, start: number): Hash {
    const hash = this.hasher.reset();
    if (this.isNone) hash.add(walker.source.view, start, walker.source.documentEnd(start));
    for (const path of this.paths) {
      if (walker.find(start, path)) hash.add(walker.source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  /** The key as rejects carry it. A document without one is its own key, so that no two are taken for one. */
  text(document: Buffer): string {
    const walker = new Walker(new BsonView(document));
    const elements = this.paths.flatMap((path) => (walker.find(0, path) ? [walker.element] : []));
    return (elements.length > 0 ? buildDocument(elements) : document).toString('base64');
  }

  /** Each row's key fields as a document. */
  of(batch: Batch): Batch {
    const walker = new Walker(new BsonView(batch.bytes));
    const out = new Output(32 * batch.length + 16);
    const offsets = batch.offsets.map((start) => {
      const at = out.claim(4);
      for (const path of this.paths) {
        if (walker.find(start, path))
          out.copy(walker.source, walker.nameAt - 1, walker.end - walker.nameAt + 1);
      }
      out.byte(0);
      out.view.setInt32(at, out.length - at, true);
      return at;
    });
    return new Batch(out.written, offsets);
  }

  hashOfText(text: string): Hash {
    return this.hash(new Walker(new BsonView(Buffer.from(text, 'base64'))), 0);
  }
}
