import type { CollectRequest } from '../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../common/bson/view.js';
import { Hash } from './hash.js';

/** Hashes the part of a document that is written, which is the same whether or not the reader left the rest out. */
export class Content {
  private readonly hasher = new Hash();
  private readonly names: Buffer[] | undefined;

  constructor({ key, fields }: CollectRequest) {
    this.names = fields && encodePath(...new Set([...key, ...fields]));
  }

  /** The result is overwritten by the next call. */
  hash(walker: Walker, start: number): Hash {
    const { source } = walker;
    const hash = this.hasher.reset();
    if (!this.names) return hash.add(source.view, start, source.documentEnd(start)).finish();
    walker.enter(start);
    while (walker.next()) {
      if (this.names.some((name) => walker.isNamed(name)))
        hash.add(source.view, walker.nameAt - 1, walker.end);
    }
    return hash.finish();
  }

  digest(document: Buffer): string {
    const { low, high } = this.hash(new Walker(new BsonView(document)), 0);
    return [low, high].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
  }
}
