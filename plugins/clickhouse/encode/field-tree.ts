import { type Source, Type } from '../../shared/bson.js';
import type { FieldPath } from '../census.js';

/** A field that some column reads, or reads inside. While a document is scanned, it holds that document's value. */
export class Field {
  /** Valid only while `seenIn` is the tree's current scan. */
  type: Type = Type.Missing;
  at = 0;
  seenIn = 0;
  /** Whether a column takes the whole value. */
  isRead = false;
  /** The scan in which a column could not hold the value. */
  spilledIn = 0;
  readonly children = new Map<string, Field>();
  /** Documents mostly list their fields in one order, so the field that came next last time is tried first. */
  first: Field | undefined;
  next: Field | undefined;
  /** The name and its closing zero byte. */
  readonly name: Buffer;

  constructor(readonly path: FieldPath) {
    this.name = Buffer.from(`${path.at(-1) ?? ''}\0`);
  }

  /** Looks a child up by the bytes of its name. */
  child(source: Source, start: number, end: number): Field | undefined {
    return this.children.get(source.bytes.toString('latin1', start, end));
  }
}

function startsAt(bytes: Buffer, at: number, name: Buffer): boolean {
  for (let i = 0; i < name.length; i++) if (bytes[at + i] !== name[i]) return false;
  return true;
}

/** Finds, in one pass over a document, the values of all the fields that the columns read. */
export class FieldTree {
  readonly root = new Field([]);
  scans = 0;
  /** Whether the last document scanned may have values that no column reads. */
  hasLeftovers = false;

  field(path: FieldPath): Field {
    let field = this.root;
    for (const [depth, name] of path.entries()) {
      const id = Buffer.from(name).toString('latin1');
      const child = field.children.get(id) ?? new Field(path.slice(0, depth + 1));
      field.children.set(id, child);
      field = child;
    }
    return field;
  }

  scan(source: Source, start: number): void {
    this.scans++;
    this.hasLeftovers = false;
    this.scanInto(this.root, source, start, false);
  }

  private scanInto(parent: Field, source: Source, start: number, isCovered: boolean): void {
    const { bytes } = source;
    const limit = source.documentEnd(start);
    let previous: Field | undefined;
    for (let position = start + 4; position < limit;) {
      const type = bytes[position++] as Type;
      let field = previous ? previous.next : parent.first;
      let at: number;
      if (field && startsAt(bytes, position, field.name)) at = position + field.name.length;
      else {
        at = source.nameEnd(position, limit);
        field = parent.child(source, position, at - 1);
        if (field && previous) previous.next = field;
        else if (field) parent.first = field;
      }
      position = source.valueEnd(type, at, limit);

      // Of two fields with one name, the first counts, as it does for the server.
      if (!field || field.seenIn === this.scans) {
        this.hasLeftovers ||= !isCovered;
        continue;
      }
      field.type = type;
      field.at = at;
      field.seenIn = this.scans;
      previous = field;
      const isOpened = field.children.size > 0 && (type === Type.Document || type === Type.Array);
      if (isOpened) this.scanInto(field, source, at, isCovered || field.isRead);
      if (!field.isRead && !isCovered) this.hasLeftovers ||= type !== Type.Document || position - at === 5;
    }
  }
}
