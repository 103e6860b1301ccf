// A CSV or TSV file's records as documents.
import type { Document } from 'bson';
import { type Finding, pluralize, RowError } from '../../../../src/plugin/index.js';
import { fieldOf } from '../../../common/convert/from-text/column-options.js';
import type { SizedFile } from '../../bytes.js';
import { constantPicker, documentFrom, type Picker, type Table, textParser, withExtras } from '../table.js';
import { blocksOf } from '../lines.js';
import type { Column, Options } from '../options.js';
import { columnsByTitle, type Head, isBlank, placeOf } from './header.js';
import { type CsvRecord, type Dialect, quotedCells, recordsOf } from './records.js';
import { numberSpelling } from './numbers.js';

/** How people and spreadsheets say that there is no value. */
const NO_VALUE = /^(n\/?a|null|none|nil|\\N|[-–—?]+|#[A-Z/0]+[!?]?)$/i;

const isInFile = ({ value }: Column): boolean => value === undefined;

function cellPicker(column: Column, index: number, options: Options, dialect: Dialect): Picker<CsvRecord> {
  const field = fieldOf(column, 'string');
  const parse = textParser(column, field, options, numberSpelling(field.type, options, dialect.delimiter));
  const { quote } = dialect;
  const isQuotedText = (record: CsvRecord, cell: string): boolean =>
    field.type === 'string' &&
    quote !== false &&
    record.text.includes(quote + cell + quote) &&
    quotedCells(record, dialect)[index]!;
  return {
    name: column.name,
    pick(record) {
      const cell = record.cells[index];
      if (cell === undefined)
        throw new RowError(
          column.name,
          `the row has ${pluralize(record.cells.length, 'value')}, and none at index ${index}`,
        );
      if (options.nullText.includes(cell) && !isQuotedText(record, cell)) return null;
      try {
        return parse(cell);
      } catch (error) {
        if (!NO_VALUE.test(cell.trim())) throw error;
        throw new RowError(
          column.name,
          `${(error as Error).message}; to read it as null, add it to \`nullText\``,
          (error as RowError).diagnosis,
        );
      }
    },
  };
}

/** How many values a row must have. Null if the job picks them by index, and so tells nothing of the others. */
function widthOf({ columns, header }: Options, titles: readonly string[]): number | null {
  const own = columns?.filter(isInFile);
  if (own?.every(({ index }) => index !== undefined)) return null;
  return own && !header && own.every(({ index, from }) => (index ?? from) === undefined)
    ? own.length
    : titles.length;
}

function headerFindings(name: string, titles: readonly string[]): Finding[] {
  const index = titles.findIndex((title) => /^-?\d[\d.,:/ -]*$/.test(title));
  if (index < 0) return [];
  const message = `The first row of ${name} is taken for its header, but the title of column ${index + 1} looks like a value.`;
  return [
    { level: 'fatal', rule: 'file-header', message, fix: 'If the file has no header, set `header: false`.' },
  ];
}

export function csvTable(
  file: SizedFile,
  options: Options,
  needed: string[],
  { dialect, titles, skip }: Head,
): Table {
  const { header, skipBlank } = options;
  const columns = options.columns ?? columnsByTitle(file.name, titles);
  const inOrder = header ? [] : columns.filter(isInFile);
  const indexOf = (column: Column): number =>
    column.index ??
    (column.from === undefined && inOrder.includes(column)
      ? inOrder.indexOf(column)
      : placeOf(file.name, titles, column.from ?? column.name));
  const pickers = withExtras(columns, needed).map(
    (column) =>
      constantPicker(column, fieldOf(column, 'string'), options) ??
      cellPicker(column, indexOf(column), options, dialect),
  );
  const width = widthOf(options, titles);

  function documentOf(record: CsvRecord): Document {
    const { cells, problem } = record;
    if (problem) throw new RowError(null, problem);
    if (width !== null && (cells.length < width || !cells.slice(width).every(isBlank)))
      throw new RowError(
        null,
        `the row has ${pluralize(cells.length, 'value')}, but the table has ${pluralize(width, 'column')}; check its quotes, \`delimiter\` and \`skipLines\``,
      );
    // `trim` also takes the byte order mark of a file that was joined on.
    if (header && titles.length > 1 && titles.every((title, index) => cells[index]?.trim() === title))
      throw new RowError(null, 'the row repeats the header');
    return documentFrom(record, pickers);
  }

  const isSkipped = ({ text, cells, problem }: CsvRecord): boolean =>
    skipBlank === 'rows' ? !problem && cells.every(isBlank) : skipBlank === 'lines' && text === '';

  return {
    schema: columns.map((column) => fieldOf(column, 'string')),
    findings: header && !options.columns ? headerFindings(file.name, titles) : [],
    async *rows(after) {
      for await (const records of recordsOf(blocksOf(file, options, Math.max(after, skip)), dialect)) {
        yield records
          .filter((record) => !isSkipped(record))
          .map((record) => ({
            line: record.line,
            lastLine: record.lastLine,
            text: record.text,
            document: () => documentOf(record),
          }));
      }
    },
  };
}
