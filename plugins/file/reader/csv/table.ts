// Turns the records of a CSV or TSV file into documents.
import type { Document } from 'bson';
import { type Field, type Finding, pluralize, RowError } from '../../../../src/plugin/index.js';
import { fieldOf } from '../../../common/convert/from-text/column-options.js';
import type { SizedFile } from '../../bytes.js';
import { documentBuilder, type Table, textParser } from '../table.js';
import { readLineBlocks } from '../lines.js';
import type { Column, Options } from '../options.js';
import { columnsByTitle, type CsvHeader, isBlank, findColumn } from './header.js';
import { type CsvRecord, type Dialect, quotedCells, parseRecords } from './records.js';
import { numberNormalizer } from './numbers.js';

/** How people and spreadsheets say that there is no value. */
const NO_VALUE = /^(n\/?a|null|none|nil|\\N|[-–—?]+|#[A-Z/0]+[!?]?)$/i;

const isInFile = ({ value }: Column): boolean => value === undefined;

function cellReader(
  column: Column,
  field: Field,
  index: number,
  options: Options,
  dialect: Dialect,
): (record: CsvRecord) => unknown {
  const { name, type } = field;
  const { quote, delimiter } = dialect;
  const parse = textParser(column, field, options, numberNormalizer(type, options, delimiter));
  const isQuotedText = (record: CsvRecord, cell: string): boolean =>
    type === 'string' &&
    quote !== false &&
    record.text.includes(quote + cell + quote) &&
    quotedCells(record, dialect)[index]!;

  return (record) => {
    const { cells } = record;
    const cell = cells[index];
    if (cell === undefined)
      throw new RowError(name, `the row has ${pluralize(cells.length, 'value')}, and none at index ${index}`);
    if (options.nullText.includes(cell) && !isQuotedText(record, cell)) return null;
    try {
      return parse(cell);
    } catch (error) {
      if (!NO_VALUE.test(cell.trim())) throw error;
      const { message, diagnosis } = error as RowError;
      throw new RowError(name, `${message}; to read it as null, add it to \`nullText\``, diagnosis);
    }
  };
}

/**
 * Gives the number of values that a row must have. It is null if the job picks all columns by index, so that any width
 * fits.
 */
function expectedWidth({ columns, header }: Options, titles: readonly string[]): number | null {
  const own = columns?.filter(isInFile);
  if (own?.every(({ index }) => index !== undefined)) return null;
  const areInOrder = !header && own?.every(({ index, from }) => (index ?? from) === undefined);
  return own && areInOrder ? own.length : titles.length;
}

function headerFindings(name: string, titles: readonly string[]): Finding[] {
  const index = titles.findIndex((title) => /^-?\d[\d.,:/ -]*$/.test(title));
  if (index < 0) return [];
  const message = `The first row of ${name} is taken for its header, but the title of column ${index + 1} looks like a value.`;
  return [
    { level: 'fatal', rule: 'file-header', message, fix: 'If the file has no header, set `header: false`.' },
  ];
}

export function csvTable(file: SizedFile, options: Options, needed: string[], head: CsvHeader): Table {
  const { dialect, titles, skip } = head;
  const { header, skipBlank } = options;
  const columns = options.columns ?? columnsByTitle(file.name, titles);
  const inFile = columns.filter(isInFile);
  const indexOf = (column: Column): number => {
    if (column.index !== undefined) return column.index;
    if (column.from === undefined && !header && columns.includes(column)) return inFile.indexOf(column);
    return findColumn(file.name, titles, column.from ?? column.name);
  };
  const buildDocument = documentBuilder(columns, needed, 'string', options, (column, field) =>
    cellReader(column, field, indexOf(column), options, dialect),
  );
  const width = expectedWidth(options, titles);

  function toDocument(record: CsvRecord): Document {
    const { cells, problem } = record;
    if (problem) throw new RowError(null, problem);
    if (width !== null && (cells.length < width || !cells.slice(width).every(isBlank)))
      throw new RowError(
        null,
        `the row has ${pluralize(cells.length, 'value')}, but the table has ${pluralize(width, 'column')}; check its quotes, \`delimiter\` and \`skipLines\``,
      );
    // This finds files that were concatenated. `trim` also removes the second file's byte order mark.
    if (header && titles.length > 1 && titles.every((title, index) => cells[index]?.trim() === title))
      throw new RowError(null, 'the row repeats the header');
    return buildDocument(record);
  }

  const isSkipped = ({ text, cells, problem }: CsvRecord): boolean =>
    skipBlank === 'rows' ? !problem && cells.every(isBlank) : skipBlank === 'lines' && text === '';

  return {
    schema: columns.map((column) => fieldOf(column, 'string')),
    findings: header && !options.columns ? headerFindings(file.name, titles) : [],
    async *rows(after) {
      const blocks = readLineBlocks(file, options, Math.max(after, skip));
      for await (const records of parseRecords(blocks, dialect)) {
        yield records
          .filter((record) => !isSkipped(record))
          .map((record) => {
            const { line, lastLine, text } = record;
            return { line, lastLine, text, document: () => toDocument(record) };
          });
      }
    },
  };
}
