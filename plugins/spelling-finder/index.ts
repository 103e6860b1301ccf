import { type Batch, normalizePath } from '../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../common/bson/view.js';

/** The bit that tells the cases of an ASCII letter apart. */
const CASE_BIT = 0x20;

/**
 * Returns a function that gives a field's name if it is a spelling of `text`. That runs for every field, so it compares
 * the first byte before it decodes the name.
 */
function nameMatcher(text: string): (field: Walker) => string | undefined {
  const bytes = Buffer.from(text);
  const folded = normalizePath(text);
  return (field) => {
    const [own, other] = [bytes[0]!, field.source.bytes[field.nameAt]!];
    if (own < 0x80 && (own | CASE_BIT) !== (other | CASE_BIT)) return undefined;
    if (field.isNamed(bytes)) return text;
    const { name } = field;
    return normalizePath(name) === folded ? name : undefined;
  };
}

/** Finds the paths in a batch that differ from `path` only in case and separators. It goes into every item of an array. */
export function spellingFinder(path: string): (batch: Batch) => string[] {
  const matchers = path.split('.').map(nameMatcher);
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
        const name = matchers[depth]!(field);
        if (name === undefined) continue;
        if (depth === matchers.length - 1) found.add(prefix + name);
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
