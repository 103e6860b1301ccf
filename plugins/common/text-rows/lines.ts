// Joins cells into lines, and encodes lines as bytes.
import iconv from 'iconv-lite';
import { RowError, SyncError } from '../../../src/plugin/index.js';
import type { Column } from './columns.js';
import { delimiterOf, type FormatOptions, isUnicode } from './options.js';

export function encodeText(text: string, { encoding }: FormatOptions): Buffer {
  return iconv.encode(text, encoding, { addBOM: false });
}

/** Rejects text that the encoding cannot hold. The library would silently write a question mark. */
export function checkEncoding(text: string, field: string | null, options: FormatOptions): void {
  const { encoding } = options;
  if (isUnicode(encoding) || !/\P{ASCII}/u.test(text)) return;
  const isEncodable = (piece: string): boolean =>
    iconv.decode(encodeText(piece, options), encoding) === piece;
  if (isEncodable(text)) return;
  const character = Array.from(text).find((each) => !isEncodable(each)) ?? text;
  throw new RowError(field, `${encoding} cannot hold the character ${character}`);
}

/** The function throws a `RowError` for a row that it cannot write. CSV quotes text that equals `nullText`. */
export function lineFormatter(
  options: FormatOptions,
  columns: readonly Column[],
): (cells: (string | null)[]) => string {
  const { format, newline, nullText = '' } = options;
  const delimiter = delimiterOf(options);
  const specials = [...new Set(`"\r\n${delimiter}${newline}`)];
  const quoted = (cell: string): string =>
    cell === nullText || specials.some((each) => cell.includes(each))
      ? `"${cell.replaceAll('"', '""')}"`
      : cell;
  // The end of a value and the start of a long delimiter can also form a delimiter together.
  const runsInto = (cell: string, mark: string): boolean => (cell + mark).indexOf(mark) < cell.length;
  const bare = (cell: string, field: string): string => {
    if (![delimiter, newline, '\n', '\r'].some((mark) => runsInto(cell, mark))) return cell;
    throw new RowError(
      field,
      'it holds the delimiter or a line break, which the format text cannot quote; use csv',
    );
  };
  return (cells) =>
    cells
      .map((cell, index) => {
        if (cell === null) return nullText;
        const { name } = columns[index]!;
        checkEncoding(cell, name, options);
        return format === 'text' ? bare(cell, name) : quoted(cell);
      })
      .join(delimiter) + newline;
}

export function hasHeader({ header, format }: FormatOptions): boolean {
  return header === undefined ? format === 'csv' || format === 'tsv' : header !== false;
}

export function titlesOf({ header }: FormatOptions, columns: readonly Column[]): string[] {
  return Array.isArray(header) ? header : columns.map(({ name }) => name);
}

/** What comes before the first row: the byte order mark and the header, if there are any. */
export function buildPreamble(options: FormatOptions, columns: readonly Column[] | null): string {
  if (columns?.length === 0) return '';
  const mark = options.bom || options.encoding === 'utf-16' ? '\ufeff' : '';
  try {
    checkEncoding(`${options.nullText ?? ''}${delimiterOf(options)}${options.newline}`, null, options);
    if (!columns || !hasHeader(options)) return mark;
    return mark + lineFormatter(options, columns)(titlesOf(options, columns));
  } catch (error) {
    const { field, message } = error as RowError;
    throw SyncError.refused(
      `${field === null ? 'The delimiter or `nullText`' : `The title of ${field}`} cannot be written: ${message}.`,
      'Change it, or `encoding` or `format`.',
    );
  }
}
