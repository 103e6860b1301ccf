// The keys of documents, as text. Two keys have the same text only if they have the same bytes, so 1 and Long(1)
// differ. State stores these texts in rejects, ranges and positions, so they must not change.
import { Batch, SyncError, truncate } from '../../../src/plugin/index.js';
import { Output } from '../bson/output.js';
import { buildDocument } from '../bson/elements.js';
import { BsonView, encodePath, Walker } from '../bson/view.js';

/** The text of a key that is given as a BSON document. */
export function encodeKey(document: Uint8Array): string {
  return Buffer.from(document.buffer, document.byteOffset, document.length).toString('base64');
}

export function decodeKey(text: string): Buffer {
  return Buffer.from(text, 'base64');
}

/** Finds the key in the documents of one stream. */
export class KeyFields {
  readonly paths: Buffer[][];

  constructor(fields: readonly string[]) {
    this.paths = fields.map((field) => encodePath(field));
  }

  get isEmpty(): boolean {
    return this.paths.length === 0;
  }

  /** The text of a document's key. A document with no key field is its own key, so it differs from all others. */
  text(document: Buffer): string {
    const walker = new Walker(new BsonView(document));
    const elements = this.paths.flatMap((path) => (walker.find(0, path) ? [walker.element] : []));
    return encodeKey(elements.length > 0 ? buildDocument(elements) : document);
  }

  /** Returns a document for each row that has only its key fields. */
  extract(batch: Batch): Batch {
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

  /** Keeps only the last row with each key, and all rows without one. It avoids `text`, which is slower. */
  keepLastOfEach(batch: Batch): Batch {
    const walker = new Walker(new BsonView(batch.bytes));
    const rows = new Map<string | number, number>();
    batch.offsets.forEach((start, row) => {
      let key = '';
      for (const path of this.paths)
        if (walker.find(start, path)) key += batch.bytes.toString('latin1', walker.nameAt - 1, walker.end);
      rows.delete(key || row);
      rows.set(key || row, row);
    });
    return rows.size === batch.length ? batch : batch.select([...rows.values()]);
  }
}

/** Returns a function that takes the values of the `chosen` columns, such as the key, from a row of `columns`. */
export function picker<Column>(
  columns: readonly Column[],
  chosen: readonly Column[],
): <Value>(row: Value[]) => Value[] {
  const indexes = chosen.map((column) => columns.indexOf(column));
  return (row) => indexes.map((index) => row[index]!);
}

/** Fails a read when two rows have the same key, because the destination would keep only one of them. */
export class DuplicateKeyCheck {
  private older = new Set<string>();
  private recent = new Set<string>();

  /** It remembers at least the last `memory` keys. */
  constructor(
    private readonly table: string,
    private readonly fix: string,
    private readonly memory = Infinity,
  ) {}

  /** `display` gives the key as the error shows it, if `key` is not readable. */
  add(key: string, display?: () => string): void {
    if (this.recent.has(key) || this.older.has(key)) {
      throw new SyncError('permanent', `Two rows of ${this.table} have the same key.`, {
        rowKey: truncate(display?.() ?? key),
        fix: this.fix,
      });
    }
    if (this.recent.add(key).size >= this.memory) [this.older, this.recent] = [this.recent, new Set()];
  }

  clear(): void {
    this.older.clear();
    this.recent.clear();
  }
}
