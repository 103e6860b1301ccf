// Reads a file as lines of text.
import { open } from 'node:fs/promises';
import { FileDecoder, formatNumber, SyncError } from '../../../src/plugin/index.js';
import { isGzipName } from '../../common/text-rows/dialect.js';
import { readChunks, type SizedFile } from '../bytes.js';
import type { Options } from './options.js';

/** The longest row, in characters. */
export const MAX_ROW_LENGTH = 32 * 1024 * 1024;

/** Whole lines with their line ends, and the number of the first. */
export interface Block {
  first: number;
  lines: string[];
}

const LINE = /[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n/g;
/** Files that are not text, recognized by their first bytes in hex. */
const OTHER_FILES: [RegExp, string][] = [
  [/^504b0(304|506)/, 'a zip archive or an Excel workbook'],
  [/^d0cf11e0/, 'an Excel workbook'],
  [/^425a683.(3141|1772)/, 'packed with bzip2'],
  [/^fd377a58/, 'packed with xz'],
  [/^28b52ffd/, 'packed with zstd'],
];

export function withoutLineEnd(text: string): string {
  return text.slice(0, text.length - Number(text.endsWith('\r\n')) - Number(/[\r\n]/.test(text.slice(-1))));
}

async function isGzip({ name, path }: SizedFile, { compression }: Options): Promise<boolean> {
  const handle = await open(path);
  const { buffer } = await handle.read(Buffer.alloc(6)).finally(() => handle.close());
  const start = buffer.toString('hex');
  const other = OTHER_FILES.find(([pattern]) => pattern.test(start))?.[1];
  if (other)
    throw SyncError.refused(
      `${name} is ${other}.`,
      'Only text is read, plain or in gzip. Unpack it, or save it as CSV.',
    );
  return compression ? compression === 'gzip' : start.startsWith('1f8b') || isGzipName(name);
}

/** Reads the lines after the first `skip`. A line ends with CRLF, LF or CR. */
export async function* readLineBlocks(
  file: SizedFile,
  options: Options,
  skip: number,
): AsyncGenerator<Block> {
  let count = 0;
  let rest = '';
  const decoder = new FileDecoder(file.name, options.encoding);
  const block = (text: string): Block => {
    const all = text.match(LINE) ?? [];
    const lines = all.slice(Math.max(0, skip - count));
    count += all.length;
    return { first: count - lines.length + 1, lines };
  };
  for await (const chunk of readChunks(file, await isGzip(file, options))) {
    const text = decoder.decode(chunk, { stream: true });
    // A CR at the very end may be half of a CRLF.
    const end = Math.max(text.lastIndexOf('\n'), text.slice(0, -1).lastIndexOf('\r')) + 1;
    if (end > 0) yield block(rest + text.slice(0, end));
    rest = end > 0 ? text.slice(end) : rest + text;
    if (rest.length > MAX_ROW_LENGTH)
      throw new SyncError(
        'permanent',
        `Line ${count + 1} of ${file.name} is longer than a row's limit of ${formatNumber(MAX_ROW_LENGTH)} characters.`,
        { fix: 'Check that the file has one row on each line.' },
      );
  }
  yield block(rest + decoder.decode());
}

export interface Line {
  number: number;
  text: string;
}

/** The first few lines that are not blank, after `skipLines`. */
export async function readFirstLines(file: SizedFile, options: Options): Promise<Line[]> {
  const found: Line[] = [];
  for await (const { first, lines } of readLineBlocks(file, options, options.skipLines)) {
    for (const [index, line] of lines.entries()) {
      if (line.trim() && found.push({ number: first + index, text: withoutLineEnd(line) }) === 10)
        return found;
    }
  }
  return found;
}

/** A line feed of UTF-16, read in the wrong byte order. Unicode has no character with this number. */
const SWAPPED_LINE_FEED = '\u0a00';

/** Refuses a first row that shows a wrong `encoding`, which would spoil every value of the file. */
export function checkFirstRow(name: string, line: number, text: string): void {
  const fix = 'Check `encoding`. UTF-16 without a byte order mark needs utf-16le or utf-16be.';
  if (text.includes('\0'))
    throw SyncError.refused(`The first row of ${name}, on line ${line}, has a NUL character.`, fix);
  if (text.includes(SWAPPED_LINE_FEED))
    throw SyncError.refused(`${name} is UTF-16 in the other byte order.`, fix);
}
