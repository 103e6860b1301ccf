// The body of an insert. Both formats name each column's type, so the server refuses values that were encoded for
// a column that has since been altered.
import { Output } from '../../../common/bson/output.js';
import type { LayoutColumn } from '../layout.js';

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
  const out = new Output(16);
  out.varint(Buffer.byteLength(text));
  out.append(Buffer.from(text));
  return out.written;
}

export function varints(...values: number[]): Buffer {
  const out = new Output(16);
  for (const value of values) out.varint(value);
  return out.written;
}

/** Takes any column type. */
export function rowBinaryBody(all: readonly LayoutColumn[]): Body {
  const out = new Output();
  return {
    format: 'RowBinaryWithNamesAndTypes',
    outputs: all.map(() => out),
    size: () => out.length,
    parts: (columns) => [
      Buffer.concat([
        varints(columns.length),
        ...columns.map(({ name }) => textValue(name)),
        ...columns.map(({ type }) => textValue(type)),
      ]),
      out.written,
    ],
  };
}
