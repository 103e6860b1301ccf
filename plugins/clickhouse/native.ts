// Rows to a Native block, which is the same values column by column. For rows of many small values, the server
// saves more by it than it costs here.
import { Source } from '../shared/bson.js';
import type { Output } from '../shared/output.js';
import { type ColumnType, decimalSize, parseType } from './column-type.js';
import { defaultOf } from './encode/compile.js';
import { textValue } from './encode/row-encoder.js';
import type { LayoutColumn } from './layout.js';

/** A scalar, or one Nullable or Array around it. Blocks with any other column go as RowBinary. */
interface NativeColumn {
  /** Its name and type. */
  header: Buffer;
  wrapper: 'nullable' | 'array' | undefined;
  /** Of the scalar, in bytes. 0 for a String, which starts with its own. */
  size: number;
  /** What stands under a null. */
  filler: Buffer;
}

const SIZES: Partial<Record<ColumnType['kind'], number>> = {
  string: 0,
  bool: 1,
  ipv4: 4,
  ipv6: 16,
  uuid: 16,
};

function nativeColumn({ name, type: text }: LayoutColumn): NativeColumn | undefined {
  const type = parseType(text);
  const [wrapper, scalar] = 'inner' in type ? [type.kind, type.inner] : [undefined, type];
  const size =
    scalar.kind === 'decimal'
      ? decimalSize(scalar.precision)
      : 'size' in scalar
        ? scalar.size
        : SIZES[scalar.kind];
  // The server builds the dictionary of a LowCardinality column itself, when it is sent as the type inside.
  const sentAs = text.replace(/^(Array\()?LowCardinality\((.*)\)$/s, '$1$2');
  if (size === undefined || /^Simple|LowCardinality\(/.test(sentAs)) return undefined;
  return {
    header: Buffer.concat([textValue(name), textValue(sentAs)]),
    wrapper,
    size,
    filler: defaultOf(scalar),
  };
}

/** Copies one scalar, and returns where it ends. */
function copyScalar(out: Output, rows: Source, at: number, size: number): number {
  if (size === 0) {
    let shift = 0;
    let end = at;
    do {
      size |= (rows.bytes[end]! & 0x7f) << shift;
      shift += 7;
    } while (rows.bytes[end++]! & 0x80);
    size += end - at;
  }
  out.copy(rows, at, size);
  return at + size;
}

// Each of these writes one column. `next` holds where each row's next value starts, and is moved past it.

function writeScalars(out: Output, rows: Source, next: Uint32Array, { size }: NativeColumn): void {
  if (size === 0 || size % 4 !== 0) {
    for (let row = 0; row < next.length; row++) next[row] = copyScalar(out, rows, next[row]!, size);
    return;
  }
  let to = out.claim(size * next.length);
  const [from, { view }] = [rows.view, out];
  for (let row = 0; row < next.length; row++) {
    let at = next[row]!;
    for (const end = at + size; at < end; at += 4, to += 4) view.setInt32(to, from.getInt32(at, true), true);
    next[row] = at;
  }
}

function writeNullables(out: Output, rows: Source, next: Uint32Array, { size, filler }: NativeColumn): void {
  const flags = out.claim(next.length);
  for (let row = 0; row < next.length; row++) {
    const at = next[row]!;
    const isNull = (out.bytes[flags + row] = rows.bytes[at]!);
    if (isNull) out.append(filler);
    next[row] = isNull ? at + 1 : copyScalar(out, rows, at + 1, size);
  }
}

function writeArrays(out: Output, rows: Source, next: Uint32Array, { size }: NativeColumn): void {
  const ends = out.claim(8 * next.length);
  let items = 0;
  for (let row = 0; row < next.length; row++) {
    let at = next[row]!;
    let count = 0;
    for (let shift = 0, more = 1; more; shift += 7) {
      count |= (rows.bytes[at]! & 0x7f) << shift;
      more = rows.bytes[at++]! & 0x80;
    }
    for (let item = 0; item < count; item++) at = copyScalar(out, rows, at, size);
    out.view.setUint32(ends + 8 * row, (items += count), true);
    out.view.setUint32(ends + 8 * row + 4, 0, true);
    next[row] = at;
  }
}

/** Writes the RowBinary rows that begin at `starts` as one block. Returns false if a column does not allow it. */
export function writeNative(
  out: Output,
  columns: readonly LayoutColumn[],
  bytes: Buffer,
  starts: Uint32Array,
): boolean {
  const parts = columns.map(nativeColumn);
  if (!parts.every((part) => part !== undefined)) return false;
  const rows = new Source(bytes);
  const next = starts.slice();
  out.varint(parts.length);
  out.varint(next.length);
  for (const column of parts) {
    out.append(column.header);
    const write =
      column.wrapper === 'nullable'
        ? writeNullables
        : column.wrapper === 'array'
          ? writeArrays
          : writeScalars;
    write(out, rows, next, column);
  }
  return true;
}
