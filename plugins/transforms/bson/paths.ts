// Reads and changes values by dotted path. At an array, a number selects one item, and any other name applies to
// every item. A path also matches a field that has dots in its own name.
import { RowError } from '../../../src/plugin/index.js';
import { buildDocument } from '../../common/bson/elements.js';
import { Type, type Walker } from '../../common/bson/view.js';
import {
  current,
  elementOf,
  isNull,
  type Raw,
  rawArray,
  rawDocument,
  readItems,
  spliceField,
  walk,
} from './raw.js';

const DOT = 0x2e;
const EMPTY = rawDocument([]);

export class Path {
  private readonly bytes: Buffer;
  private readonly rests = new Map<number, Path>();
  /** The first name, and its value as an array index if it is a number. */
  readonly head: string;
  readonly index: number | undefined;

  constructor(readonly text: string) {
    this.bytes = Buffer.from(text);
    this.head = text.split('.', 1)[0]!;
    this.index = /^(0|[1-9]\d*)$/.test(this.head) ? Number(this.head) : undefined;
  }

  /** What is left after the first name. Null at the end. */
  get tail(): Path | null {
    return this.from(Buffer.byteLength(this.head));
  }

  /** What is left after this field. Null if the path ends at it, and undefined if it does not lead there. */
  after({ source, nameAt, at }: Walker): Path | null | undefined {
    const { bytes } = this;
    const size = at - 1 - nameAt;
    if (size !== bytes.length && bytes[size] !== DOT) return undefined;
    for (let i = 0; i < size; i++) if (source.bytes[nameAt + i] !== bytes[i]) return undefined;
    return this.from(size);
  }

  private from(size: number): Path | null {
    if (size === this.bytes.length) return null;
    if (!this.rests.has(size)) this.rests.set(size, new Path(this.bytes.toString('utf8', size + 1)));
    return this.rests.get(size)!;
  }
}

/** A path through an array returns an array of the values in its items. */
export function get(value: Raw, path: Path | null): Raw | undefined {
  if (!path) return value;
  if (value.type === Type.Array) {
    const items = readItems(value);
    if (path.index === undefined) return rawArray(items.flatMap((item) => get(item, path) ?? []));
    return items[path.index] && get(items[path.index]!, path.tail);
  }
  if (value.type !== Type.Document) return undefined;
  let nested: Raw | undefined;
  for (const field = walk(value); field.next();) {
    const rest = path.after(field);
    if (rest === null) return current(field, value);
    if (rest) nested ??= get(current(field, value), rest);
  }
  return nested;
}

/** Undefined removes the value. */
type Change = (value: Raw) => Raw | undefined;

/** Changes every value that the path reaches. Gives `value` itself if nothing changed. */
export function update(value: Raw, path: Path, change: Change): Raw {
  const follow = (inner: Raw, rest: Path | null): Raw | undefined =>
    rest ? update(inner, rest, change) : change(inner);

  if (value.type === Type.Array) {
    const items = readItems(value);
    const changed = items.map((item, index) => {
      if (path.index === undefined) return update(item, path, change);
      // A number may also be a name in the items.
      const named = item.type === Type.Document ? update(item, path, change) : item;
      return index === path.index ? follow(named, path.tail) : named;
    });
    if (changed.every((item, index) => item === items[index])) return value;
    return rawArray(changed.filter((item) => item !== undefined));
  }
  if (value.type !== Type.Document) return value;

  const pieces: Buffer[] = [];
  let copied = 4;
  for (const field = walk(value); field.next();) {
    const rest = path.after(field);
    if (rest === undefined) continue;
    const old = current(field, value);
    const changed = follow(old, rest);
    if (changed === old) continue;
    pieces.push(value.bytes.subarray(copied, field.nameAt - 1));
    if (changed) pieces.push(elementOf([field.name, changed]));
    copied = field.end;
  }
  if (pieces.length === 0) return value;
  return { ...value, bytes: buildDocument([...pieces, value.bytes.subarray(copied, -1)]) };
}

/** Gives a function that changes the values at each of `paths`, in their order. */
export function updater(paths: readonly string[], change: Change): (document: Raw) => Raw {
  const parsed = paths.map((path) => new Path(path));
  return (document) => parsed.reduce((each, path) => update(each, path, change), document);
}

export const remove = (value: Raw, path: Path): Raw => update(value, path, () => undefined);

/** Sets a value, and creates the documents on its path. Rejects the row if a value of another type is on the path. */
export function put(document: Raw, whole: Path, given: Raw): Raw {
  function into(value: Raw, path: Path | null): Raw {
    if (!path) return given;
    if (isNull(value)) return into(EMPTY, path);
    if (value.type === Type.Array) {
      const items = readItems(value);
      const { index, tail } = path;
      if (index === undefined) return rawArray(items.map((item) => into(item, path)));
      if (index >= items.length) throw new RowError(whole.text, `the array has no item ${index}`);
      return rawArray(items.with(index, into(items[index]!, tail)));
    }
    if (value.type !== Type.Document)
      throw new RowError(whole.text, 'a value that is no document stands in its way');

    // A new field goes at the end, before the closing zero byte.
    const last = value.bytes.length - 1;
    let found = { start: last, end: last, name: path.head, old: EMPTY, rest: path.tail };
    for (const field = walk(value); field.next();) {
      const rest = path.after(field);
      if (rest === undefined) continue;
      found = { start: field.nameAt - 1, end: field.end, name: field.name, old: current(field, value), rest };
      if (rest === null) break;
    }
    return spliceField(value, found.start, found.end, [found.name, into(found.old, found.rest)]);
  }
  return into(document, whole);
}
