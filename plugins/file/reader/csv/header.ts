// Reads the start of a CSV file to find its dialect and its titles, and matches the job's columns to those titles.
import { closestMatch, formatList, SyncError } from '../../../../src/plugin/index.js';
import type { SizedFile } from '../../bytes.js';
import { checkFirstRow, type Line, readLineBlocks } from '../lines.js';
import type { Column, Options } from '../options.js';
import { type CsvRecord, type Dialect, parseRecords } from './records.js';

export interface CsvHeader {
  dialect: Dialect;
  /** The names in the header. Without a header, they are column1, column2 and so on for the values of the first row. */
  titles: string[];
  /** The number of lines before the first row. */
  skip: number;
}

const DELIMITERS = [',', ';', '\t', '|'];
const SKIP_LINES = 'If the table starts further down, set `skipLines`.';

export const isBlank = (cell: string): boolean => cell.trim() === '';

/** Gives the delimiters that occur most often in a line, outside quotes. */
function likeliestDelimiters(text: string): string[] {
  const bare = text.replace(/"[^"]*("|$)/g, '');
  const counts = DELIMITERS.map((each) => bare.split(each).length - 1);
  return DELIMITERS.filter((_, index) => counts[index]! > 0 && counts[index] === Math.max(...counts));
}

function findDelimiter(name: string, top: Line, below: Line[], usual: string): string {
  if (usual === '\t' && top.text.includes(usual)) return usual;
  const found = likeliestDelimiters(top.text);
  if (found.length > 1)
    throw SyncError.refused(
      `The delimiter of ${name} is unclear: line ${top.number} has as many ${found.map((each) => JSON.stringify(each)).join(' as ')}.`,
      'Set `delimiter`.',
    );
  const wider = below.filter(({ text }) => likeliestDelimiters(text).length > 0);
  if (found.length === 0 && wider.length > below.length / 2)
    throw SyncError.refused(
      `Line ${top.number} of ${name} has one value, but line ${wider[0]!.number} seems to have several.`,
      `${SKIP_LINES} If it has one column, set \`delimiter\`.`,
    );
  return found[0] ?? usual;
}

async function firstRecord(records: AsyncIterable<CsvRecord[]>): Promise<CsvRecord | undefined> {
  for await (const group of records) {
    const found = group.find(({ cells, problem }) => problem ?? !cells.every(isBlank));
    if (found) return found;
  }
  return undefined;
}

/** Finds a file's dialect and titles, or gives undefined if it has no row. `lines` are the file's first lines. */
export async function readHeader(
  file: SizedFile,
  options: Options,
  lines: Line[],
  usual: string,
): Promise<CsvHeader | undefined> {
  // Excel names the delimiter in a first line such as `sep=;`.
  const named = /^"?sep=(.)"?$/i.exec(lines[0]?.text ?? '')?.[1];
  const [top, ...below] = named ? lines.slice(1) : lines;
  if (!top) return undefined;
  // This comes first, because a NUL can also make the delimiter or the quotes look wrong.
  checkFirstRow(file.name, top.number, top.text);
  const { header, quote, escape } = options;
  const delimiter = options.delimiter ?? named ?? findDelimiter(file.name, top, below, usual);
  const pieces = top.text.split(delimiter);
  const isSpaced = pieces
    .slice(1)
    .every((piece, index) => piece.startsWith(' ') || pieces[index]!.endsWith(' '));
  const trim = options.trim ?? (header && pieces.length > 1 && isSpaced);
  const dialect = { delimiter, quote, escape, trim };

  const start = named ? lines[0]!.number : options.skipLines;
  const record = await firstRecord(parseRecords(readLineBlocks(file, options, start), dialect));
  if (!record) return undefined;
  checkFirstRow(file.name, record.line, record.text);
  if (record.problem && (header || !options.columns))
    throw SyncError.refused(
      `The first row of ${file.name}, on line ${record.line}, is malformed: ${record.problem}.`,
      SKIP_LINES,
    );
  if (!header) return { dialect, titles: record.cells.map((_, index) => `column${index + 1}`), skip: start };
  const titles = record.cells.map((cell) => cell.trim());

  // Empty titles at the right are dropped, because spreadsheets save every column that was ever edited.
  return { dialect, titles: titles.slice(0, titles.findLastIndex(Boolean) + 1), skip: record.lastLine };
}

function normalizeTitle(title: string): string {
  const lowerCase = title.normalize('NFKC').toLowerCase();
  return lowerCase.replace(/[\s_-]/g, '');
}

export function columnsByTitle(file: string, titles: readonly string[]): Column[] {
  return titles.map((name, index) => {
    if (name === '' || titles.indexOf(name) < index)
      throw SyncError.refused(
        `In the header of ${file}, column ${index + 1} has ${name ? `the name of an earlier one, ${name}` : 'no name'}.`,
        'List `columns`, with an `index` where a name is missing or repeated. If the table starts further down, set `skipLines`.',
      );

    return { name, index };
  });
}

/** Finds the index of a title. An exact match wins. Otherwise case, spaces, dashes and underscores are ignored. */
export function findColumn(file: string, titles: readonly string[], title: string): number {
  const hasExact = titles.includes(title);
  const isMatch = (each: string): boolean =>
    hasExact ? each === title : normalizeTitle(each) === normalizeTitle(title);
  const found = titles.flatMap((each, index) => (isMatch(each) ? [index] : []));
  if (found.length === 1) return found[0]!;
  if (found.length > 1)
    throw SyncError.refused(`${file} has several columns named ${title}.`, 'Choose one with `index`.');
  const guess = closestMatch(title, titles);
  const check = 'Check `columns` and `key`, and also `header`, `skipLines` and `delimiter`.';
  const message = `${file} has no column ${title}. Its columns are ${formatList(titles)}.`;
  throw SyncError.refused(message, guess ? `Did you mean ${guess}?` : check);
}
