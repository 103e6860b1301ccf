import { type Batch, normalizePath } from '../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../common/bson/view.js';

/** The bit that tells the cases of an ASCII letter apart. */
const CASE_BIT = 0x20;

/** One name of a path. */
class Name {
  private readonly bytes: Buffer;
  private readonly folded: string;

  constructor(private readonly text: string) {
    this.bytes = Buffer.from(text);
    this.folded = normalizePath(text);
  }

  /**
   * Gives the field's name if it is a spelling of this name. This runs for every field, so it compares the first byte
   * before it decodes the name.
   */
  spellingAt(field: Walker): string | undefined {
    const [own, other] = [this.bytes[0]!, field.source.bytes[field.nameAt]!];
    if (own < 0x80 && (own | CASE_BIT) !== (other | CASE_BIT)) return undefined;
    if (field.isNamed(this.bytes)) return this.text;
    const { name } = field;
    return normalizePath(name) === this.folded ? name : undefined;
  }
}

/** Finds the paths in a batch that differ from `path` only in case and separators. It goes into every item of an array. */
export function spellingFinder(path: string): (batch: Batch) => string[] {
  const names = path.split('.').map((text) => new Name(text));
  return (batch) => {
    const source = new BsonView(batch.bytes);
    const found = new Set<string>();
    const search = (type: Type, start: number, depth: number, prefix: string): void => {
      if (type !== Type.Document && type !== Type.Array) return;
      for (const field = new Walker(source, start); field.next();) {
        if (type === Type.Array) {
          search(field.type, field.at, depth, prefix);
          continue;
        }
        const name = names[depth]!.spellingAt(field);
        if (name === undefined) continue;
        if (depth === names.length - 1) found.add(prefix + name);
        else search(field.type, field.at, depth + 1, `${prefix}${name}.`);
      }
    };
    for (const offset of batch.offsets) {
      try {
        search(Type.Document, offset, 0, '');
      } catch {
        // A damaged document is for the steps and the writer to reject.
      }
    }
    return [...found].filter((each) => each !== path);
  };
}
