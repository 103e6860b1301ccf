// The body of an insert. Both formats name each column's type, so the server refuses values that were encoded for
// a column that has since been altered.
import { Output } from '../../../common/bson/output.js';
import { BsonView } from '../../../common/bson/view.js';
import { namesOf } from '../../sql/catalog.js';
import { type ColumnType, parseType } from '../../sql/types.js';
import type { LayoutColumn } from '../layout.js';
import { encodeDefault } from './compile.js';

/** Collects encoded values, and frames them for the server. */
export interface Body {
  format: 'Native' | 'RowBinaryWithNamesAndTypes';
  /** Where each column's values are written, as RowBinary. Columns may share one. */
  outputs: Output[];
  /** The most bytes that the `rows` rows written so far take in the insert. */
  size(rows: number): number;
  /** For `rows` rows that all have just these columns. Valid until the next write. */
  parts(columns: readonly LayoutColumn[], rows: number): Buffer[];
}

export function textValue(text: string): Buffer {
  return Buffer.concat([varints(Buffer.byteLength(text)), Buffer.from(text)]);
}

function varints(...values: number[]): Buffer {
  const out = new Output(16);
  for (const value of values) out.varint(value);
  return out.written;
}

/** Takes any column type. */
function rowBinaryBody(all: readonly LayoutColumn[]): Body {
  const out = new Output();
  return {
    format: 'RowBinaryWithNamesAndTypes',
    outputs: all.map(() => out),
    size: () => out.length,
    parts(columns) {
      const header = [...namesOf(columns), ...columns.map(({ type }) => type)].map(textValue);
      return [Buffer.concat([varints(columns.length), ...header]), out.written];
    },
  };
}

// A Native block holds the values column by column, which halves the server's work. A column of scalars is just
// their RowBinary, one after another. Only Nullable and Array keep their flags and lengths apart from the values.

/** A scalar, or one Nullable or Array around it. */
interface NativeColumn {
  /** Its name and type. */
  header: Buffer;
  wrapper: 'nullable' | 'array' | undefined;
  /** The scalar's size in bytes. 0 for a String, which starts with its length. */
  size: number;
  /** The value that is written for a null. */
  filler: Buffer;
  values: Output;
  /** The values in the Native form of a Nullable or an Array. */
  wrapped: Output;
}

const CONTAINERS: ColumnType['kind'][] = ['nullable', 'array', 'map', 'tuple', 'json'];

function nativeColumn({ name, type: text }: LayoutColumn): NativeColumn | undefined {
  const type = parseType(text);
  const [wrapper, scalar] = 'inner' in type ? [type.kind, type.inner] : [undefined, type];
  // The server builds the dictionary of a LowCardinality column itself, when it is sent as the type inside.
  const sentAs = text.replace(/^(Array\()?LowCardinality\((.*)\)$/s, '$1$2');
  if (CONTAINERS.includes(scalar.kind) || /^Simple|LowCardinality\(/.test(sentAs)) return undefined;
  const header = Buffer.concat([textValue(name), textValue(sentAs)]);
  const filler = encodeDefault(scalar);
  const size = scalar.kind === 'string' ? 0 : filler.length;
  return { header, wrapper, size, filler, values: new Output(), wrapped: new Output() };
}

/** Steps through a column's RowBinary. */
class ValueReader {
  private at = 0;

  constructor(private readonly source: BsonView) {}

  /** Also reads a null flag, which is a varint of 0 or 1. */
  varint(): number {
    const { bytes } = this.source;
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = bytes[this.at++]!;
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }

  copyScalar(out: Output, size: number): void {
    const start = this.at;
    const rest = size || this.varint();
    this.at += rest;
    out.copy(this.source, start, this.at - start);
  }
}

function writeNullables(
  { wrapped: out, size, filler }: NativeColumn,
  values: ValueReader,
  rows: number,
): void {
  const flags = out.claim(rows);
  for (let row = 0; row < rows; row++) {
    const isNull = values.varint();
    out.bytes[flags + row] = isNull;
    if (isNull) out.append(filler);
    else values.copyScalar(out, size);
  }
}

function writeArrays({ wrapped: out, size }: NativeColumn, values: ValueReader, rows: number): void {
  const ends = out.claim(8 * rows);
  let items = 0;
  for (let row = 0; row < rows; row++) {
    const count = values.varint();
    for (let item = 0; item < count; item++) values.copyScalar(out, size);
    out.view.setUint32(ends + 8 * row, (items += count), true);
    out.view.setUint32(ends + 8 * row + 4, 0, true);
  }
}

function columnData(column: NativeColumn, rows: number): Buffer {
  const { wrapper, values, wrapped } = column;
  if (!wrapper) return values.written;
  wrapped.length = 0;
  const write = wrapper === 'array' ? writeArrays : writeNullables;
  write(column, new ValueReader(new BsonView(values.written)), rows);
  return wrapped.written;
}

/** The most that a row grows by when it is rearranged: the filler for a null, or the end of an array. */
function growthPerRow({ wrapper, filler }: NativeColumn): number {
  return wrapper === 'array' ? 8 : wrapper === 'nullable' ? filler.length : 0;
}

/** Undefined if a column has a type that is nested more deeply. */
function nativeBody(all: readonly LayoutColumn[]): Body | undefined {
  const natives = all.map(nativeColumn);
  if (!natives.every((column) => column !== undefined)) return undefined;
  return {
    format: 'Native',
    outputs: natives.map(({ values }) => values),
    size: (rows) =>
      natives.reduce((sum, column) => sum + column.values.length + rows * growthPerRow(column), 0),
    parts: (columns, rows) => [
      varints(columns.length, rows),
      ...natives.flatMap((column, index) =>
        columns.includes(all[index]!) ? [column.header, columnData(column, rows)] : [],
      ),
    ],
  };
}

/** Native is faster for the server, so RowBinary is used only for the types that need it. */
export function createBody(columns: readonly LayoutColumn[]): Body {
  return nativeBody(columns) ?? rowBinaryBody(columns);
}
