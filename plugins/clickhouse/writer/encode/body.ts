// The body of an insert. Both formats name each column's type, so the server refuses values that were encoded for
// a column that has since been altered.
import { Output } from '../../../common/bson/output.js';
import { namesOf } from '../../sql/catalog.js';
import type { LayoutColumn } from '../layout.js';
import { NativeColumn } from './native/column.js';

/** Collects encoded values, and frames them for the server. */
export interface Body {
  format: 'Native' | 'RowBinaryWithNamesAndTypes';
  /**
   * Where each column's values are written, as RowBinary. Columns may share one. The methods below may empty these,
   * so call them only between rows.
   */
  outputs: Output[];
  /** Forgets the rows that have been written. */
  clear(): void;
  /** The bytes that the rows written so far take in the insert, without the names and types of the columns. */
  size(): number;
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
    clear() {
      out.length = 0;
    },
    size: () => out.length,
    parts(columns) {
      const header = [...namesOf(columns), ...columns.map(({ type }) => type)].map(textValue);
      return [Buffer.concat([varints(columns.length), ...header]), out.written];
    },
  };
}

/** A Native block holds the values column by column. Undefined if a column's type cannot be sent in one. */
function nativeBody(all: readonly LayoutColumn[]): Body | undefined {
  const natives = all.map(({ type }) => NativeColumn.of(type));
  if (!natives.every((column) => column !== undefined)) return undefined;
  const headers = natives.map(({ type }, index) => Buffer.concat([all[index]!.name, type].map(textValue)));
  return {
    format: 'Native',
    outputs: natives.map(({ values }) => values),
    clear() {
      for (const column of natives) column.clear();
    },
    size: () => natives.reduce((sum, column) => sum + column.size(), 0),
    parts: (columns, rows) => [
      varints(columns.length, rows),
      ...natives.flatMap((column, index) =>
        columns.includes(all[index]!) ? [headers[index]!, ...column.parts()] : [],
      ),
    ],
  };
}

/** Makes one Native block of several that have other columns of the same rows. It copies no values. */
export function joinBlocks(blocks: readonly Buffer[][], columns: number, rows: number): Buffer[] {
  return [varints(columns, rows), ...blocks.flatMap((parts) => parts.slice(1))];
}

/** Native halves the server's work, so RowBinary is used only for the types that need it. */
export function createBody(columns: readonly LayoutColumn[]): Body {
  return nativeBody(columns) ?? rowBinaryBody(columns);
}
